add_executable(stopwatch claim_reader.cpp main.cpp)
target_link_libraries(stopwatch PRIVATE polydra_base polydra_kubelet_api CURL::libcurl)
