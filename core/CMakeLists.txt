find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(absl_strings REQUIRED IMPORTED_TARGET GLOBAL absl_strings)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_compile_definitions(POLYDRA_VERSION="${PROJECT_VERSION}")
add_subdirectory(frontends/kubelet/proto)
add_subdirectory(devices/cluster/proto)

# Each directory is a static library that may use only those before it. A program takes from them
# only the code that it calls.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/core/backend/host/")
  add_library(polydra_${name} STATIC ${sources})
  target_link_libraries(polydra_${name} PRIVATE ${ARGN})
  if(layers)
    list(GET layers -1 below)
    target_link_libraries(polydra_${name} PUBLIC polydra_${below})
  endif()
  list(APPEND layers ${name})
  allow_includes(polydra_${name} "${CMAKE_CURRENT_SOURCE_DIR}/${name}" ${layers})
  set(layers ${layers} PARENT_SCOPE)
endfunction()

add_layer(base Boost::headers spdlog::spdlog PkgConfig::yaml PkgConfig::absl_strings ZLIB::ZLIB)
add_layer(config tomlplusplus::tomlplusplus)
add_layer(http Boost::headers CURL::libcurl OpenSSL::SSL)
add_layer(kube Boost::headers CURL::libcurl)
add_layer(model Boost::headers)
add_layer(backend Boost::headers Polydra::sdk)
add_layer(devices polydra_kube_api)
add_layer(claims)
add_layer(frontends polydra_kubelet_api)
add_layer(status)
add_layer(agent PkgConfig::systemd Polydra::sdk)

target_include_directories(polydra_base PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(polydra_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_link_libraries(polydra_status PUBLIC PkgConfig::prometheus)
# Beast 1.74 asserts, wrongly, that an empty chunked body does not arrive a byte at a time.
target_compile_definitions(polydra_http PRIVATE BOOST_DISABLE_ASSERTS)
# ThreadSanitizer ignores Asio's memory fences, and GCC warns of that.
if(POLYDRA_SANITIZE STREQUAL thread)
  target_compile_options(polydra_http PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()

# Embeds the status page's style sheet as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS status/page/style.css)
file(READ status/page/style.css css)
file(CONFIGURE OUTPUT generated/status_page_style.inc CONTENT "R\"css(@css@)css\"\n" @ONLY)
target_include_directories(polydra_status PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

# The texts of Polydra's own messages, whose words a bug report's bundle may keep. They are a library
# of their own, so that a changed message relinks only the programs that make bundles.
foreach(directory backends controller core sdk/include)
  list(APPEND message_globs "${PROJECT_SOURCE_DIR}/${directory}/*.[ch]pp")
endforeach()
file(GLOB_RECURSE message_sources CONFIGURE_DEPENDS ${message_globs})
set(own_messages "${CMAKE_CURRENT_BINARY_DIR}/generated/own_messages.cpp")
set(message_script "${CMAKE_CURRENT_SOURCE_DIR}/base/bundle/own_messages.cmake")
add_custom_command(OUTPUT "${own_messages}"
  COMMAND "${CMAKE_COMMAND}" "-DGLOBS=${message_globs}" "-DOUTPUT=${own_messages}" -P "${message_script}"
  DEPENDS ${message_sources} "${message_script}"
  COMMENT "Collecting the texts of messages"
  VERBATIM)
add_library(polydra_own_messages STATIC "${own_messages}")
target_include_directories(polydra_own_messages PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(polydra_own_messages PRIVATE -Wno-overlength-strings)
set_target_properties(polydra_own_messages PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Links neither gRPC nor protobuf: vendor libraries bring their own copies of both.
file(GLOB host_sources CONFIGURE_DEPENDS backend/host/*.cpp)
add_executable(polydra-backend-host ${host_sources})
target_link_libraries(polydra-backend-host PRIVATE polydra_backend Polydra::sdk ${CMAKE_DL_LIBS})
set_target_properties(polydra-backend-host PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/polydra")

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(polydra ${cli_sources})
target_link_libraries(polydra PRIVATE
  polydra_agent polydra_own_messages Polydra::sdk CLI11::CLI11 tomlplusplus::tomlplusplus)
allow_includes(polydra "${CMAKE_CURRENT_SOURCE_DIR}/cli" ${layers} cli)
set_target_properties(polydra PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(polydra polydra-backend-host)

install(TARGETS polydra DESTINATION bin)
install(TARGETS polydra-backend-host DESTINATION libexec/polydra)
