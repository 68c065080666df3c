add_library(polydra_sdk INTERFACE)
add_library(Polydra::sdk ALIAS polydra_sdk)
target_include_directories(polydra_sdk INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
include(cmake/PolydraBackend.cmake)

install(DIRECTORY include/polydra DESTINATION include)
