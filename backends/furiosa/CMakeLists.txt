add_library(polydra_furiosa_rules STATIC formats.cpp machine.cpp)
target_link_libraries(polydra_furiosa_rules PUBLIC polydra_backend_common)

polydra_add_backend(furiosa devices.cpp furiosa.cpp probe.cpp scanner.cpp telemetry.cpp)
target_link_libraries(furiosa PRIVATE polydra_furiosa_rules)
