file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tt\\.cpp$")
add_library(polydra_tt_parts STATIC ${sources} fabric/fabric.cpp fabric/watcher.cpp fabric/wiring.cpp)
target_link_libraries(polydra_tt_parts
  PUBLIC polydra_backend_common
  PRIVATE nlohmann_json::nlohmann_json)

polydra_add_backend(tt tt.cpp)
target_link_libraries(tt PRIVATE polydra_tt_parts)

add_backend_stubs(tt_fabric_api fabric/agent)
add_backend_stubs(tt_controller_api fabric/controller)
add_backend_module(tt fabric tt_fabric_api tt_controller_api polydra_backend_common)
