# This directory also builds alone, against an installed SDK, as an outside vendor's backend does.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(PolydraAmd LANGUAGES CXX)
  find_package(Polydra 0.1 REQUIRED)
  find_package(nlohmann_json 3.11 REQUIRED)
  find_package(Threads REQUIRED)
  add_compile_definitions(POLYDRA_VERSION="${Polydra_VERSION}")
endif()

polydra_add_backend(amd
  amd.cpp devices.cpp kernel.cpp machine.cpp scanner.cpp takeover.cpp telemetry.cpp)
target_link_libraries(amd PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
install(TARGETS amd DESTINATION lib/dra-backends)
