# These fail by not compiling. The same file is built as C99 and as C++.
configure_file(layout.c layout.cpp COPYONLY)
add_library(abi_layout OBJECT layout.c "${CMAKE_CURRENT_BINARY_DIR}/layout.cpp")
target_link_libraries(abi_layout PRIVATE Polydra::sdk)
target_compile_options(abi_layout PRIVATE -pedantic-errors)
set_target_properties(abi_layout PROPERTIES C_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)

# What was written against a release's headers must still compile against today's.
file(GLOB samples CONFIGURE_DEPENDS ../../support/released/*/sdk/*.c ../../support/released/*/sdk/*.cpp)
foreach(source IN LISTS samples)
  string(REGEX REPLACE ".*/([^/]+)/sdk/([^.]+).*" "\\2_\\1" name "${source}")
  add_library(source_of_${name} OBJECT ${source})
  target_link_libraries(source_of_${name} PRIVATE Polydra::sdk)
  target_compile_definitions(source_of_${name} PRIVATE POLYDRA_VERSION="${PROJECT_VERSION}")
  target_compile_options(source_of_${name} PRIVATE -w -O0 -U_FORTIFY_SOURCE)
  set_target_properties(source_of_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

add_executable(sdk_tests files_test.cpp slot_table_test.cpp sysfs_test.cpp)
target_link_libraries(sdk_tests PRIVATE polydra_catch_main Polydra::sdk Threads::Threads)
target_compile_options(sdk_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
add_test(NAME sdk_tests COMMAND sdk_tests)
