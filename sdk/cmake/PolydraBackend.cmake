# polydra_add_backend(NAME sources...) builds NAME.so, exporting only the entry symbol.
function(polydra_add_backend name)
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE Polydra::sdk)
  target_link_options(${name} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS "${exports}"
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
  # The agent refuses a file that others can write, which a umask of 002 would produce.
  add_custom_command(TARGET ${name} POST_BUILD COMMAND chmod go-w "$<TARGET_FILE:${name}>")
endfunction()
