pkg_check_modules(LIBPCI REQUIRED IMPORTED_TARGET libpci)

add_library(polydra_backend_common STATIC
  files.cpp
  health.cpp
  late_closer.cpp
  pci.cpp
  sensors.cpp
  slot_table.cpp
  state_file.cpp
  sysfs.cpp
  text.cpp)
target_include_directories(polydra_backend_common PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
target_link_libraries(polydra_backend_common
  PUBLIC fmt::fmt Polydra::sdk Threads::Threads
  PRIVATE PkgConfig::LIBPCI)
