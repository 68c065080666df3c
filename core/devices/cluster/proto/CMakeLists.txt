add_custom_command(
  OUTPUT claim_update.pb.cc claim_update.pb.h
  COMMAND "${PROTOC}" -I "${CMAKE_CURRENT_SOURCE_DIR}" --cpp_out=. claim_update.proto
  DEPENDS claim_update.proto)

add_library(polydra_kube_api STATIC claim_update.pb.cc)
target_include_directories(polydra_kube_api SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(polydra_kube_api PUBLIC PkgConfig::protobuf_lite)
target_compile_options(polydra_kube_api PRIVATE -w)
set_target_properties(polydra_kube_api PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
