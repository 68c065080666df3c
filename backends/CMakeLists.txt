add_compile_definitions(POLYDRA_VERSION="${PROJECT_VERSION}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/dra-backends")

add_subdirectory(common)
add_subdirectory(fake)
add_subdirectory(tpu)

install(TARGETS fake tpu DESTINATION lib/dra-backends)
