# It is loaded ahead of any sanitizer's runtime, so it cannot use one.
add_library(tt_driver_shim MODULE tt_driver_shim.c)
set_target_properties(tt_driver_shim PROPERTIES PREFIX "")
target_compile_options(tt_driver_shim PRIVATE -fno-sanitize=all)
target_link_options(tt_driver_shim PRIVATE -fno-sanitize=all)

add_executable(vendor_tests calls_test.cpp files_test.cpp roster_test.cpp)
target_link_libraries(vendor_tests PRIVATE polydra_catch_main polydra_core polydra_backend_common)
target_compile_definitions(vendor_tests PRIVATE TESTS="${PROJECT_SOURCE_DIR}/tests")
target_compile_options(vendor_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
# One folder below the build's root, as bin/ is, so that it finds the backend host.
set_target_properties(vendor_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_dependencies(vendor_tests polydra-backend-host fake furiosa tpu tt)
add_test(NAME vendor_tests COMMAND vendor_tests)
