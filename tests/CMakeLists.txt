find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

if(Catch2_VERSION VERSION_LESS 3)
  add_library(polydra_catch_main STATIC unit/catch_main.cpp)
  target_link_libraries(polydra_catch_main PUBLIC Catch2::Catch2)
  set_target_properties(polydra_catch_main PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(polydra_catch_main PRIVATE -O0 -U_FORTIFY_SOURCE -fno-sanitize=all)
  target_include_directories(polydra_catch_main PUBLIC .)
else()
  add_library(polydra_catch_main INTERFACE)
  target_link_libraries(polydra_catch_main INTERFACE Catch2::Catch2WithMain)
  target_include_directories(polydra_catch_main INTERFACE .)
endif()

add_subdirectory(libraries)
add_subdirectory(abi)
add_subdirectory(fuzz)

function(add_unit_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE polydra_catch_main ${ARGN})
  # Optimising tests takes longer than running them.
  target_compile_options(${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_unit_tests(core_tests unit/core polydra_core rapidcheck)
add_dependencies(core_tests polydra-backend-host everything)
add_unit_tests(tpu_tests unit/tpu polydra_tpu_rules nlohmann_json::nlohmann_json)
target_compile_definitions(tpu_tests PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

add_subdirectory(vendors)
