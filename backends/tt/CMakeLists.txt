polydra_add_backend(tt devices.cpp fabric/watcher.cpp fabric/wiring.cpp machine.cpp probe.cpp
  reset.cpp scanner.cpp settings.cpp tt.cpp)
target_link_libraries(tt PRIVATE polydra_backend_common)

add_backend_stubs(tt_fabric_api fabric/agent)
add_backend_module(tt fabric tt_fabric_api)
