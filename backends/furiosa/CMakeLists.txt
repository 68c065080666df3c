polydra_add_backend(furiosa
  cores.cpp
  devices.cpp
  formats.cpp
  furiosa.cpp
  machine.cpp
  probe.cpp
  surveyor.cpp
  telemetry.cpp)
target_link_libraries(furiosa PRIVATE polydra_backend_common)
