find_package(CLI11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)

file(GLOB_RECURSE controller_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER controller_sources EXCLUDE REGEX "/controller/(cli|kubectl)/")
add_library(polydra_controller STATIC ${controller_sources})
target_link_libraries(polydra_controller
  PUBLIC polydra_kube
  PRIVATE OpenSSL::SSL PkgConfig::prometheus PkgConfig::re2)
allow_includes(polydra_controller "${CMAKE_CURRENT_SOURCE_DIR}" base config http kube)

# The shipped profiles are compiled in, as the entries of a map.
file(GLOB profiles CONFIGURE_DEPENDS rank_injection/profiles/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
foreach(profile IN LISTS profiles)
  cmake_path(GET profile STEM name)
  file(READ "${profile}" text)
  string(APPEND entries "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/shipped_profiles.inc CONTENT "@entries@" @ONLY)
target_include_directories(polydra_controller PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

# These files of the chart are compiled in, each as a string literal.
foreach(name agent-pod device-classes)
  set(chart_file "${PROJECT_SOURCE_DIR}/packaging/helm/polydra/files/${name}.yaml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${chart_file}")
  file(READ "${chart_file}" text)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"yaml(@text@)yaml\"\n" @ONLY)
endforeach()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(polydra-controller ${cli_sources})
target_link_libraries(polydra-controller PRIVATE polydra_controller CLI11::CLI11)

# The kubectl plugin. Its commands' work is a library, for the unit tests.
file(GLOB_RECURSE plugin_sources CONFIGURE_DEPENDS kubectl/*.cpp)
file(GLOB plugin_cli_sources CONFIGURE_DEPENDS kubectl/main.cpp kubectl/completion.cpp kubectl/*_commands.cpp)
list(REMOVE_ITEM plugin_sources ${plugin_cli_sources})
add_library(polydra_kubectl STATIC ${plugin_sources})
target_link_libraries(polydra_kubectl PUBLIC polydra_controller polydra_own_messages)
add_executable(kubectl-polydra ${plugin_cli_sources})
target_link_libraries(kubectl-polydra PRIVATE polydra_kubectl CLI11::CLI11)

set_target_properties(polydra-controller kubectl-polydra PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
foreach(target polydra_controller polydra-controller polydra_kubectl kubectl-polydra)
  target_compile_definitions(${target} PRIVATE POLYDRA_VERSION="${PROJECT_VERSION}")
  # It waits for the API server nearly all of the time, and this compiles sooner.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

# kubectl runs a program of this name to complete a plugin's command line.
set(completion_link "${PROJECT_BINARY_DIR}/bin/kubectl_complete-polydra")
add_custom_command(TARGET kubectl-polydra POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink kubectl-polydra "${completion_link}"
  VERBATIM)

install(TARGETS polydra-controller kubectl-polydra DESTINATION bin)
install(FILES "${completion_link}" DESTINATION bin)
