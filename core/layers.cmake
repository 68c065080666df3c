# Makes the build fail if a source includes a header of a layer of core that it may not use. All
# headers share one include root, so the compiler alone would accept that.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  # allow_includes(TARGET DIRECTORY [LAYER...]) checks the directory's files before the target links.
  function(allow_includes target directory)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS "${directory}/*.cpp" "${directory}/*.hpp")
    list(JOIN ARGN "," layers)
    add_custom_command(OUTPUT ${target}.includes
      COMMAND "${CMAKE_COMMAND}" "-DDIRECTORY=${directory}" "-DLAYERS=${layers}"
              -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      COMMAND "${CMAKE_COMMAND}" -E touch ${target}.includes
      DEPENDS ${files} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      COMMENT "Checking the includes of ${target}"
      VERBATIM)
    target_sources(${target} PRIVATE ${target}.includes)
  endfunction()
  return()
endif()

string(REPLACE "," "|" allowed "${LAYERS}")
file(GLOB_RECURSE files "${DIRECTORY}/*.cpp" "${DIRECTORY}/*.hpp")
foreach(file IN LISTS files)
  file(STRINGS "${file}" includes REGEX "^#include [\"<]core/")
  list(FILTER includes EXCLUDE REGEX "core/(${allowed})/")
  foreach(line IN LISTS includes)
    message(SEND_ERROR "${file} has ${line}, but may use only these layers of core: ${LAYERS}. "
      "Move what it needs to a lower layer; docs/architecture.md lists them.")
  endforeach()
endforeach()
