# These stand in for NVIDIA's files, in processes and containers that have no sanitizer's runtime.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

add_library(test_nvml SHARED gpus.cpp mig.cpp state.cpp)
target_include_directories(test_nvml PRIVATE "${PROJECT_SOURCE_DIR}/backends")
target_link_libraries(test_nvml PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_options(test_nvml PRIVATE -O0 -U_FORTIFY_SOURCE)
set_target_properties(test_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

# The harness writes a real name over each of these placeholders.
string(REPEAT "S" 60 soname)
add_library(nvidia_stub MODULE stub.c)
target_link_options(nvidia_stub PRIVATE "LINKER:-soname,${soname}")

add_executable(load_libraries load_libraries.c)
target_link_libraries(load_libraries PRIVATE ${CMAKE_DL_LIBS})
