find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(absl_strings REQUIRED IMPORTED_TARGET GLOBAL absl_strings)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_compile_definitions(POLYDRA_VERSION="${PROJECT_VERSION}")
add_subdirectory(kubelet/proto)
add_subdirectory(kube/proto)

# Each folder is one job, and all of its sources belong to the same target.
function(sources_in result)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# What the agent and the backend host share. A static library, so each takes only what it uses.
sources_in(base_sources util model wire)
add_library(polydra_base STATIC ${base_sources})
target_include_directories(polydra_base PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(polydra_base
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE Boost::headers spdlog::spdlog)

# Links neither gRPC nor protobuf: vendor libraries bring their own copies of both.
sources_in(host_sources host)
add_executable(polydra-backend-host ${host_sources})
target_link_libraries(polydra-backend-host PRIVATE polydra_base Polydra::sdk ${CMAKE_DL_LIBS})
set_target_properties(polydra-backend-host PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/polydra")

sources_in(core_sources cdi claims config device_plugin formats inventory kube publishing report state
  supervisor)
add_library(polydra_core STATIC ${core_sources})
target_link_libraries(polydra_core
  PUBLIC polydra_base
  PRIVATE polydra_kube_api Boost::headers CURL::libcurl PkgConfig::yaml
    PkgConfig::absl_strings Polydra::sdk tomlplusplus::tomlplusplus)

sources_in(http_sources http)
add_library(polydra_http STATIC ${http_sources})
target_link_libraries(polydra_http PUBLIC polydra_core PRIVATE Boost::headers OpenSSL::SSL)
# Beast 1.74 asserts, wrongly, that an empty chunked body does not arrive a byte at a time.
target_compile_definitions(polydra_http PRIVATE BOOST_DISABLE_ASSERTS)

sources_in(agent_sources agent cli conformance doctor inspection kubelet modes observing
  status)
add_executable(polydra ${agent_sources})
target_link_libraries(polydra PRIVATE polydra_core polydra_http polydra_kubelet_api CLI11::CLI11
  PkgConfig::prometheus PkgConfig::systemd tomlplusplus::tomlplusplus)
set_target_properties(polydra PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(polydra polydra-backend-host)

install(TARGETS polydra DESTINATION bin)
install(TARGETS polydra-backend-host DESTINATION libexec/polydra)
