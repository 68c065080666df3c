pkg_check_modules(fabric_grpc REQUIRED IMPORTED_TARGET grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

add_custom_command(
  OUTPUT agent.pb.cc agent.pb.h agent.grpc.pb.cc agent.grpc.pb.h
  COMMAND "${PROTOC}" -I "${CMAKE_CURRENT_SOURCE_DIR}" --cpp_out=. --grpc_out=.
          "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}" agent.proto
  DEPENDS agent.proto)

add_library(tt_fabric_api STATIC agent.pb.cc agent.grpc.pb.cc)
target_include_directories(tt_fabric_api SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(tt_fabric_api PUBLIC PkgConfig::fabric_grpc)
target_compile_options(tt_fabric_api PRIVATE -w)
# gRPC's headers take far longer to compile than either file.
set_target_properties(tt_fabric_api PROPERTIES UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF)

# In a subdirectory, where the agent does not take it for a backend.
add_library(tt_fabric MODULE client.cpp)
target_include_directories(tt_fabric PRIVATE ../..)
target_link_libraries(tt_fabric PRIVATE tt_fabric_api)
set_target_properties(tt_fabric PROPERTIES PREFIX "" OUTPUT_NAME fabric
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tt")
add_custom_command(TARGET tt_fabric POST_BUILD COMMAND chmod go-w "$<TARGET_FILE:tt_fabric>")
install(TARGETS tt_fabric DESTINATION lib/dra-backends/tt)
