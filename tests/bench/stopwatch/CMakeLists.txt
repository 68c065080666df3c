add_executable(stopwatch main.cpp)
target_link_libraries(stopwatch PRIVATE polydra_kubelet_api nlohmann_json::nlohmann_json)
