# Builds each release's sample backends against that release's own headers. They use nothing of
# today's SDK, so they are what a vendor compiled then.
file(GLOB samples CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */sdk/*.c */sdk/*.cpp)
add_custom_target(released_backends)
foreach(source IN LISTS samples)
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH sdk)
  cmake_path(GET sdk PARENT_PATH version)
  set(target released_${name}_${version})
  add_library(${target} MODULE ${source})
  target_include_directories(${target} PRIVATE ${sdk}/include)
  target_compile_definitions(${target} PRIVATE POLYDRA_VERSION="${version}")
  # Nobody may edit these sources, so a newer compiler's warnings must not stop the build.
  target_compile_options(${target} PRIVATE -w)
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${sdk}/exports.map")
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${version}
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
  # The agent refuses a file that others can write, which a umask of 002 would produce.
  add_custom_command(TARGET ${target} POST_BUILD COMMAND chmod go-w "$<TARGET_FILE:${target}>")
  add_dependencies(released_backends ${target})
endforeach()
