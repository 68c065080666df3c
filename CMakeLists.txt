cmake_minimum_required(VERSION 3.25)
project(Polydra VERSION 0.1.0 LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests" ON)
option(POLYDRA_WERROR "Treat warnings as errors" OFF)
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
add_link_options(LINKER:--as-needed LINKER:-z,relro,-z,now)
if(POLYDRA_WERROR)
  add_compile_options(-Werror)
endif()
if(POLYDRA_SANITIZE)
  add_compile_options(-fsanitize=${POLYDRA_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${POLYDRA_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CURL 7.77 REQUIRED)

# The build tree has the layout of an installation, so that programs find each other in both.
add_subdirectory(sdk)
add_subdirectory(backends)
add_subdirectory(core)

# All that `cmake --install` needs, for packaging from a build folder that also has tests.
add_custom_target(installable)
add_dependencies(installable polydra fake furiosa tpu tt)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
