add_compile_definitions(POLYDRA_VERSION="${PROJECT_VERSION}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/dra-backends")

add_subdirectory(common)
add_subdirectory(fake)
add_subdirectory(furiosa)
add_subdirectory(tpu)
add_subdirectory(tt)

install(TARGETS fake furiosa tpu tt DESTINATION lib/dra-backends)
