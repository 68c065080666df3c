file(GLOB rules CONFIGURE_DEPENDS rules/*.cpp)
add_library(polydra_tpu_rules STATIC ${rules})
target_link_libraries(polydra_tpu_rules
  PUBLIC polydra_backend_common
  PRIVATE nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
polydra_add_backend(tpu ${sources})
target_link_libraries(tpu PRIVATE polydra_tpu_rules)

add_backend_module(tpu http CURL::libcurl)
add_backend_stubs(tpu_metrics_api metrics/runtime_metrics)
add_backend_module(tpu metrics tpu_metrics_api)
