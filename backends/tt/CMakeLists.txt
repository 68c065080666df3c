add_subdirectory(fabric)

polydra_add_backend(tt
  boards.cpp
  devices.cpp
  fabric/watcher.cpp
  fabric/wiring.cpp
  machine.cpp
  probe.cpp
  reset.cpp
  settings.cpp
  scanner.cpp
  tt.cpp)
target_link_libraries(tt PRIVATE polydra_backend_common ${CMAKE_DL_LIBS})
add_dependencies(tt tt_fabric)
