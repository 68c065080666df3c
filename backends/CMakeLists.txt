add_compile_definitions(POLYDRA_VERSION="${PROJECT_VERSION}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/dra-backends")
# The agent refuses directories that a group can write, which a umask of 002 would produce.
set(directories "${PROJECT_BINARY_DIR}/lib" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}"
  "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tt")
execute_process(COMMAND install -d -m 755 ${directories} COMMAND_ERROR_IS_FATAL ANY)

add_subdirectory(common)
add_subdirectory(fake)
add_subdirectory(furiosa)
add_subdirectory(tpu)
add_subdirectory(tt)

install(TARGETS fake furiosa tpu tt DESTINATION lib/dra-backends)
