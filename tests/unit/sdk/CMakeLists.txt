# These fail by not compiling. The same file is built as C99 and as C++.
configure_file(layout.c layout.cpp COPYONLY)
add_library(abi_layout OBJECT layout.c "${CMAKE_CURRENT_BINARY_DIR}/layout.cpp")
target_link_libraries(abi_layout PRIVATE Polydra::sdk)
target_compile_options(abi_layout PRIVATE -pedantic-errors)
set_target_properties(abi_layout PROPERTIES C_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)
