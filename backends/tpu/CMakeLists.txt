add_library(polydra_tpu_rules STATIC
  rules/catalog.cpp
  rules/checkpoint.cpp
  rules/edits.cpp
  rules/facts.cpp
  rules/grpc_wire.cpp
  rules/health.cpp
  rules/labels.cpp
  rules/machine.cpp
  rules/persisted_state.cpp
  rules/metadata.cpp
  rules/chip_table.cpp
  rules/runtime_metrics.cpp
  rules/slice.cpp
  rules/subsets.cpp
  rules/topology.cpp)
target_link_libraries(polydra_tpu_rules
  PUBLIC polydra_backend_common Polydra::sdk
  PRIVATE nlohmann_json::nlohmann_json)

polydra_add_backend(tpu
  curl.cpp
  discovery.cpp
  grpc_calls.cpp
  http_client.cpp
  listeners.cpp
  log_dirs.cpp
  metadata_watcher.cpp
  settings.cpp
  sources.cpp
  scanner.cpp
  takeover.cpp
  telemetry.cpp
  tpu.cpp
  tuning.cpp)
# libcurl is loaded when first needed, so only its headers are used here.
target_include_directories(tpu SYSTEM PRIVATE
  $<TARGET_PROPERTY:CURL::libcurl,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(tpu PRIVATE polydra_tpu_rules Threads::Threads ${CMAKE_DL_LIBS})
