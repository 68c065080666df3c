pkg_check_modules(LIBPCI REQUIRED IMPORTED_TARGET libpci)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(polydra_backend_common STATIC ${sources})
target_include_directories(polydra_backend_common PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
target_link_libraries(polydra_backend_common
  PUBLIC fmt::fmt Polydra::sdk Threads::Threads
  PRIVATE PkgConfig::LIBPCI ${CMAKE_DL_LIBS})
