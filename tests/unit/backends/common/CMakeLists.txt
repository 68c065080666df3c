add_executable(vendor_tests calls_test.cpp example_test.cpp pci_bus_test.cpp)
target_link_libraries(vendor_tests PRIVATE polydra_catch_main polydra_devices polydra_backend_common)
target_compile_definitions(vendor_tests PRIVATE TESTS="${PROJECT_SOURCE_DIR}/tests/support"
  EXAMPLE_DIR="${PROJECT_SOURCE_DIR}/sdk/example" EXAMPLE_BACKEND="$<TARGET_FILE:widget>")
target_compile_options(vendor_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
# One directory below the build's root, as bin/ is, so that it finds the backend host.
set_target_properties(vendor_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_dependencies(vendor_tests polydra-backend-host fake furiosa tpu tt widget)
add_test(NAME vendor_tests COMMAND vendor_tests)
