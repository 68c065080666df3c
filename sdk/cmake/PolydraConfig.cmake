# find_package(Polydra) gives the target Polydra::sdk and the function polydra_add_backend.
include("${CMAKE_CURRENT_LIST_DIR}/PolydraTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/PolydraBackend.cmake")
