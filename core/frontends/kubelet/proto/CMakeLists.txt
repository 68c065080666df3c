# The kubelet's sockets need no TLS, xDS or reflection, and the builds with those cost megabytes.
pkg_search_module(grpc_core REQUIRED IMPORTED_TARGET GLOBAL grpc++_unsecure grpc++)
pkg_check_modules(protobuf_lite REQUIRED IMPORTED_TARGET GLOBAL protobuf-lite)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(names device_plugin dra dra_v1 dra_v1beta1 health_v1 health_v1alpha1 pod_resources registration)
list(TRANSFORM names APPEND .proto OUTPUT_VARIABLE protos)
foreach(name IN LISTS names)
  list(APPEND generated ${name}.pb.cc ${name}.grpc.pb.cc)
  list(APPEND by_products ${name}.pb.h ${name}.grpc.pb.h)
endforeach()

# The Python messages let tests play the kubelet.
add_custom_command(
  OUTPUT ${generated} ${by_products}
  COMMAND "${PROTOC}" -I "${CMAKE_CURRENT_SOURCE_DIR}" --cpp_out=. --grpc_out=. --python_out=.
          "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}" ${protos}
  DEPENDS ${protos})

add_library(polydra_kubelet_api STATIC ${generated})
target_include_directories(polydra_kubelet_api SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(polydra_kubelet_api PUBLIC PkgConfig::grpc_core PkgConfig::protobuf_lite)
target_compile_options(polydra_kubelet_api PRIVATE -w)
# gRPC's headers take far longer to compile than any of these files.
set_target_properties(polydra_kubelet_api PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
