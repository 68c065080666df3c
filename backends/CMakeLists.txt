add_compile_definitions(POLYDRA_VERSION="${PROJECT_VERSION}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/dra-backends")
# The agent refuses directories that a group can write, which a umask of 002 would produce.
set(directories "${PROJECT_BINARY_DIR}/lib" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}"
  "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tpu" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tt")
execute_process(COMMAND install -d -m 755 ${directories} COMMAND_ERROR_IS_FATAL ANY)

pkg_check_modules(backend_grpc REQUIRED IMPORTED_TARGET grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Builds the stubs of PROTO.proto as the library TARGET.
function(add_backend_stubs target proto)
  cmake_path(GET proto FILENAME stem)
  cmake_path(GET proto PARENT_PATH directory)
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
    COMMAND "${PROTOC}" -I "${CMAKE_CURRENT_SOURCE_DIR}/${directory}" --cpp_out=. --grpc_out=.
            "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}" ${stem}.proto
    DEPENDS ${proto}.proto)
  add_library(${target} STATIC ${stem}.pb.cc ${stem}.grpc.pb.cc)
  target_include_directories(${target} SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${target} PUBLIC PkgConfig::backend_grpc)
  target_compile_options(${target} PRIVATE -w)
  # gRPC's headers take far longer to compile than either file.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Builds NAME/client.cpp as BACKEND/NAME.so, which the backend loads on demand (common/module.hpp).
# The agent looks for no backends in that subdirectory. Further arguments are libraries to link.
function(add_backend_module backend name)
  set(target ${backend}_${name})
  add_library(${target} MODULE ${name}/client.cpp)
  target_include_directories(${target} PRIVATE ..)
  target_link_libraries(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${backend}")
  add_custom_command(TARGET ${target} POST_BUILD COMMAND chmod go-w "$<TARGET_FILE:${target}>")
  add_dependencies(${backend} ${target})
  install(TARGETS ${target} DESTINATION lib/dra-backends/${backend})
endfunction()

add_subdirectory(amd)
add_subdirectory(common)
add_subdirectory(fake)
add_subdirectory(furiosa)
add_subdirectory(nvidia)
add_subdirectory(tpu)
add_subdirectory(tt)

install(TARGETS fake furiosa nvidia tpu tt DESTINATION lib/dra-backends)
