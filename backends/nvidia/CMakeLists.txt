# The runtime runs the hook on machines of any distribution, so it is static, and has no sanitizer.
file(GLOB hook_sources CONFIGURE_DEPENDS hook/*.cpp linker/*.cpp)
add_executable(nvidia_hook ${hook_sources})
target_include_directories(nvidia_hook PRIVATE ..)
target_link_libraries(nvidia_hook PRIVATE Polydra::sdk nlohmann_json::nlohmann_json)
target_compile_definitions(nvidia_hook PRIVATE JSON_NO_IO)
target_compile_options(nvidia_hook PRIVATE -Os -ffunction-sections -fdata-sections -fno-sanitize=all)
target_link_options(nvidia_hook PRIVATE -static -s LINKER:--gc-sections -fno-sanitize=all)
# The hook catches every exception, and libstdc++'s report of an uncaught one costs 47 kB.
target_link_options(nvidia_hook PRIVATE LINKER:--defsym=_ZN9__gnu_cxx27__verbose_terminate_handlerEv=abort)

file(GLOB sources CONFIGURE_DEPENDS *.cpp driver/*.cpp linker/*.cpp nvml/*.cpp rules/*.cpp)
list(FILTER sources EXCLUDE REGEX "/nvidia\\.cpp$")
add_library(polydra_nvidia_parts STATIC ${sources} "${CMAKE_CURRENT_BINARY_DIR}/embedded_hook.o")
target_link_libraries(polydra_nvidia_parts
  PUBLIC polydra_backend_common
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_custom_command(OUTPUT embedded_hook.o
  COMMAND "${CMAKE_C_COMPILER}" -c "-DHOOK_FILE=\"$<TARGET_FILE:nvidia_hook>\""
          "${CMAKE_CURRENT_SOURCE_DIR}/hook/embedded.S" -o embedded_hook.o
  DEPENDS nvidia_hook hook/embedded.S
  VERBATIM)

polydra_add_backend(nvidia nvidia.cpp)
target_link_libraries(nvidia PRIVATE polydra_nvidia_parts)
