cmake_minimum_required(VERSION 3.25)
include(packaging/version.cmake)
project(Polydra VERSION ${version} LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests" ON)
option(POLYDRA_WERROR "Treat warnings as errors" OFF)
option(POLYDRA_UNITY "Compile each directory as one file; turn it off for editors that read compile_commands.json" ON)
set(POLYDRA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -D_FORTIFY_SOURCE=2")

# Designated initializers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion
  -Wno-missing-field-initializers -fstack-protector-strong)
# GCC 12 reports an impossible overlap inside std::string's operator+ (GCC bug 105329).
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)
# Meant for headers, which it takes every file of a unity build for.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
add_link_options(LINKER:--as-needed,--gc-sections LINKER:-z,relro,-z,now)
if(POLYDRA_WERROR)
  add_compile_options(-Werror)
endif()
if(POLYDRA_SANITIZE)
  add_compile_options(-fsanitize=${POLYDRA_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${POLYDRA_SANITIZE})
endif()

# pkgconf 1.8 walks every path through Abseil's modules, which for gRPC takes minutes on Debian 13.
set(ENV{PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH} 6)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CURL 7.77 REQUIRED)

include(core/layers.cmake)

# The build tree has the layout of an installation, so that programs find each other in both.
add_subdirectory(sdk)
add_subdirectory(backends)
add_subdirectory(core)
add_subdirectory(controller)
add_subdirectory(packaging/image)

# All that `cmake --install` needs, for packaging from a build directory that also has tests.
add_custom_target(installable)
add_dependencies(installable polydra polydra-controller kubectl-polydra polydra-copy-if-present amd fake furiosa nvidia tpu tt)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

# Headers take most of each file's time, so a target's files of one directory are compiled as one.
function(compile_by_dir directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(LENGTH sources count)
    if(count LESS 2)
      continue()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${directory}")
      cmake_path(GET source PARENT_PATH parent)
      cmake_path(RELATIVE_PATH parent BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE group)
      string(MAKE_C_IDENTIFIER "${group}" group)
      set_source_files_properties("${source}" DIRECTORY "${directory}" PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    compile_by_dir("${child}")
  endforeach()
endfunction()
if(POLYDRA_UNITY)
  compile_by_dir("${PROJECT_SOURCE_DIR}")
endif()
