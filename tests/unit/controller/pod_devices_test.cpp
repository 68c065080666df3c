#include "core/kube/pod_devices.hpp"

#include "unit/catch.hpp"

namespace polydra::core {
namespace {

TEST_CASE("a pod's requests are found by the names of their claims") {
  const auto devices = read_pod_devices(Json::parse(R"({
    "spec": {
      "resourceClaims": [{"name": "named", "resourceClaimName": "shared"},
                         {"name": "templated", "resourceClaimTemplateName": "template"}],
      "initContainers": [{"name": "init", "resources": {"claims": [
          {"name": "named", "request": "a"}, {"name": "templated", "request": "c"}]}}],
      "containers": [{"name": "main", "resources": {"claims": [
          {"name": "named", "request": "a"}, {"name": "named", "request": "b"},
          {"name": "templated", "request": "c"}, {"name": "templated"}]}}]},
    "status": {
      "resourceClaimStatuses": [{"name": "templated", "resourceClaimName": "generated"}],
      "extendedResourceClaimStatus": {"resourceClaimName": "extended",
          "requestMappings": [{"containerName": "main", "requestName": "d"}]}}})"));
  CHECK(Json(devices.requests_by_claim()) == Json::parse(R"({
    "shared": {"init": ["a"], "main": ["a", "b"]},
    "generated": {"init": ["c"]},
    "extended": {"main": ["d"]}})"));
}

TEST_CASE("a container's amount is its limit, or else its request") {
  const auto devices = read_pod_devices(Json::parse(R"({"spec": {
    "initContainers": [7, {"restartPolicy": "Always", "resources": {
        "limits": {"both": "4", "part": "500m"}, "requests": {"both": 1, "asked": 2}}}]}})"));
  const auto& sidecar = devices.containers.at(1);
  CHECK(sidecar.role == ContainerDevices::Role::sidecar);
  CHECK(sidecar.path == "/spec/initContainers/1");
  CHECK(sidecar.amount_of("both") == 4);
  CHECK(sidecar.amount_of("asked") == 2);
  CHECK(!sidecar.amounts.at("part").has_value());
}

}  // namespace
}  // namespace polydra::core
