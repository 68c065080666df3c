# `cmake -S sdk` gives the SDK alone, which needs no compiler and no library.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  include(../packaging/version.cmake)
  project(Polydra VERSION ${version} LANGUAGES NONE)
endif()

include(CMakePackageConfigHelpers)
include(cmake/PolydraBackend.cmake)

add_library(polydra_sdk INTERFACE)
add_library(Polydra::sdk ALIAS polydra_sdk)
set_target_properties(polydra_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(polydra_sdk INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include>")
target_compile_features(polydra_sdk INTERFACE c_std_99 cxx_std_20)

# These are built so that they meet the project's warnings, but are installed only as source.
if(NOT PROJECT_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  polydra_add_backend(acme template/acme.c)
  polydra_add_backend(widget example/widget.cpp)
endif()

write_basic_package_version_file(PolydraConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
configure_file(polydra.pc.in polydra.pc @ONLY)

install(DIRECTORY include/polydra DESTINATION include)
install(FILES template/CMakeLists.txt template/acme.c template/pod.yaml
  DESTINATION share/polydra/template)
install(FILES example/CMakeLists.txt example/widget.cpp DESTINATION share/polydra/example)
install(PROGRAMS example/simulate DESTINATION share/polydra/example)
# The pages on backends link to most of the others.
install(DIRECTORY ../docs/ DESTINATION share/doc/polydra FILES_MATCHING PATTERN "*.md")
install(TARGETS polydra_sdk EXPORT PolydraTargets)
install(EXPORT PolydraTargets NAMESPACE Polydra:: DESTINATION lib/cmake/Polydra)
install(FILES cmake/PolydraBackend.cmake cmake/PolydraConfig.cmake cmake/exports.map
  "${CMAKE_CURRENT_BINARY_DIR}/PolydraConfigVersion.cmake" DESTINATION lib/cmake/Polydra)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/polydra.pc" DESTINATION lib/pkgconfig)
