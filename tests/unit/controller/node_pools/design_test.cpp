#include "controller/node_pools/explanation.hpp"
#include "unit/catch.hpp"
#include "unit/controller/node_pools/pods.hpp"

namespace polydra::controller::pools {
namespace {

using Catch::Matchers::ContainsSubstring;
/// A pod, and the objects around it.
using Documents = std::vector<Json>;

PoolExplanation explained(const Documents& file) {
  NodePoolSettings settings{
      .allowed_service_accounts = {"tpu-*"},
      .assumed_labels = {"nfd.kubernetes.io/*", "acme.example/*", "cloud.google.com/reservation-*"},
      .zone = "r-b"};
  settings.device_classes.emplace_back("listed");
  settings.node_labels["tier"] = "b";
  return explain_node_pool(file.at(0), Documents(file.begin() + 1, file.end()), settings);
}

std::string machines_of(const Json& pool) {
  return fmt::format("{} x {}", int_of(pool, "initialNodeCount").value_or(0),
                     text_of(member(pool, "config"), "machineType"));
}

Documents alone(const Json& pod) { return Documents(1, pod); }

Documents with(Documents file, const char* document) {
  file.push_back(Json::parse(document));
  return file;
}

Documents changed(const char* patch) { return alone(patched(tpu_pod(), patch)); }

Documents selecting(const char* key, const char* value, Json pod = tpu_pod()) {
  pod["spec"]["nodeSelector"][key] = value;
  return alone(pod);
}

Documents annotated(const char* key, const char* value) {
  auto pod = tpu_pod();
  pod["metadata"]["annotations"][key] = value;
  return alone(pod);
}

Documents copying(const char* label) {
  auto file = annotated(keys::copy_labels, label);
  file[0]["metadata"]["labels"][label] = "x";
  return file;
}

/// Each term is "KEY OPERATOR VALUE...", and any one of them has to hold.
Documents requiring(const std::vector<std::string>& terms, Json pod = tpu_pod()) {
  auto& required =
      pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  for (const auto& term : terms) {
    const auto words = core::split(term, ' ');
    const Json requirement{{"key", words.at(0)},
                           {"operator", words.at(1)},
                           {"values", std::vector(words.begin() + 2, words.end())}};
    required["nodeSelectorTerms"].emplace_back()["matchExpressions"].push_back(requirement);
  }
  return alone(pod);
}

/// `count` may also be "All".
Json chips(const Json& count, const char* device_class = "tpu.google.com") {
  return {{"deviceClassName", device_class},
          {count.is_string() ? "allocationMode" : "count", count}};
}
Json exactly(const Json& request) { return {{"exactly", request}}; }
Json first_of(std::initializer_list<Json> requests) {
  return {{"firstAvailable", Documents(requests)}};
}

Documents claiming(const char* topology, std::initializer_list<Json> requests,
                   bool by_template = true) {
  auto pod = tpu_pod("tpu-v6e-slice", topology, 0);
  pod["spec"]["resourceClaims"][0]
     [by_template ? "resourceClaimTemplateName" : "resourceClaimName"] = "c";
  Json claim{{"kind", by_template ? "ResourceClaimTemplate" : "ResourceClaim"}};
  claim["metadata"]["name"] = "c";
  (by_template ? claim["spec"]["spec"] : claim["spec"])["devices"]["requests"] =
      Documents(requests);
  return {pod, claim};
}

constexpr const char* renamed_class = R"({"kind": "DeviceClass", "metadata": {"name": "mine"},
    "spec": {"extendedResourceName": "acme.example/tpu",
             "selectors": [{"cel": {"expression": "device.driver in ['tpu.google.com']"}}]}})";

TEST_CASE("node pools: a slice's machines and their placement") {
  struct Case {
    std::string accelerator;
    std::string topology;
    int chips;
    std::string machines;
  };
  const std::vector<Case> table{
      {"tpu-v3-device", "2x2", 4, "1 x ct3-hightpu-4t"},
      {"tpu-v3-slice", "4x8", 4, "8 x ct3p-hightpu-4t"},
      {"tpu-v4-lite-device", "2x2", 4, "1 x ct4l-hightpu-4t"},
      {"tpu-v4-podslice", "2x2x1", 4, "1 x ct4p-hightpu-4t"},
      {"tpu-v4-podslice", "2x4x4", 4, "8 x ct4p-hightpu-4t"},
      {"tpu-v5-lite-device", "2x4", 8, "1 x ct5l-hightpu-8t"},
      {"tpu-v5-lite-podslice", "1x1", 1, "1 x ct5lp-hightpu-1t"},
      {"tpu-v5-lite-podslice", "2x2", 4, "1 x ct5lp-hightpu-4t"},
      {"tpu-v5-lite-podslice", "2x4", 4, "2 x ct5lp-hightpu-4t"},
      {"tpu-v5-lite-podslice", "2x4", 8, "1 x ct5lp-hightpu-8t"},
      {"tpu-v5p-slice", "8x16x16", 4, "512 x ct5p-hightpu-4t"},
      {"tpu-v6e-slice", "1x1", 1, "1 x ct6e-standard-1t"},
      {"tpu-v6e-slice", "2x2", 4, "1 x ct6e-standard-4t"},
      {"tpu-v6e-slice", "2x4", 8, "1 x ct6e-standard-8t"},
      {"tpu-v6e-slice", "16x16", 4, "64 x ct6e-standard-4t"},
      {"tpu7", "2x2x1", 4, "1 x tpu7-standard-4t"},
      {"tpu7x", "1x1x1", 1, "1 x tpu7x-standard-1t"},
      {"tpu7x", "2x2x1", 4, "1 x tpu7x-standard-4t"},
      {"tpu7x", "4x4x244", 4, "976 x tpu7x-standard-4t"},
  };
  for (const auto& one : table) {
    CAPTURE(one.accelerator, one.topology, one.chips);
    const auto pool = explained(alone(tpu_pod(one.accelerator, one.topology, one.chips))).node_pool;
    CHECK(machines_of(pool) == one.machines);
    Json placement{{"type", "COMPACT"}, {"tpuTopology", one.topology}};
    if (one.accelerator == "tpu7x") placement = {{"policyName", "tpu-provisioner-" + one.topology}};
    CHECK(pool.at("placementPolicy") ==
          (one.machines.starts_with("1 x") ? Json::object() : placement));
  }
}

TEST_CASE("node pools: a claim's requests decide the size of the hosts") {
  struct Case {
    const char* name;
    Documents file;
    int nodes;
    int chips_per_host;
  };
  const auto all = exactly(chips("All"));
  const Json one_by_default{{"deviceClassName", "tpu.google.com"}};
  const auto admin = patched(chips(1), R"({"adminAccess": true})");
  const std::vector<Case> table{
      {"a template", claiming("4x4", {exactly(chips(4))}), 4, 4},
      {"a claim", claiming("2x4", {exactly(chips(8))}, false), 1, 8},
      {"the form of v1beta1", claiming("2x4", {chips(4)}), 2, 4},
      {"no count", claiming("1x1", {exactly(one_by_default)}), 1, 1},
      {"a part of a host", claiming("2x2", {exactly(chips(2))}), 1, 4},
      {"a sum, without other devices and admin access",
       claiming("2x4", {chips(2), chips(2), chips(4, "nic"), admin}), 2, 4},
      {"all of one chip", claiming("1x1", {all}), 1, 1},
      {"all of each host", claiming("4x4", {all}), 4, 4},
      {"all, of the larger host", claiming("2x4", {all}), 1, 8},
      {"all, of the host that suits the Job",
       with(claiming("2x4", {all}),
            R"({"kind": "Job", "metadata": {"name": "train-w-0"}, "spec": {"parallelism": 2}})"),
       2, 4},
      {"the first alternative with TPUs",
       claiming("2x4", {first_of({chips(1, "gpu"), chips(8), chips(4)})}), 1, 8},
      {"the first alternative that fits", claiming("4x4", {first_of({chips(8), chips(4)})}), 4, 4},
      {"a class that selects the driver", with(claiming("2x2", {chips(4, "mine")}), renamed_class),
       1, 4},
      {"a class that the settings list", claiming("2x2", {chips(4, "listed")}), 1, 4},
  };
  for (const auto& one : table) {
    INFO(one.name);
    const auto answer = explained(one.file);
    CHECK(machines_of(answer.node_pool) ==
          fmt::format("{} x ct6e-standard-{}t", one.nodes, one.chips_per_host));
    CHECK(answer.node_pool.at("config").at("labels").at("cloud.google.com/gke-tpu-dra-driver") ==
          "true");
    CHECK_THAT(join(answer.notes),
               ContainsSubstring("does not tolerate the nodes' taint google.com/tpu"));
  }
}

TEST_CASE("node pools: resources are summed as the scheduler does") {
  const auto taking = [](const Json& amount, const char* resource = "google.com/tpu") {
    Json container;
    container["resources"]["requests"][resource] = amount;
    return container;
  };
  const auto sidecar = patched(taking(2), R"({"restartPolicy": "Always"})");
  const auto list = [](std::initializer_list<Json> containers) { return Documents(containers); };
  struct Case {
    const char* name;
    Documents containers;
    Documents init_containers;
    int nodes;
  };
  const std::vector<Case> table{
      {"containers add up", list({taking(4), taking("4")}), {}, 1},
      {"a sidecar adds to them", list({taking(2)}), list({taking(1), sidecar}), 2},
      {"an init container counts if it is larger", list({taking(4)}), list({taking(8)}), 1},
      {"a class's implicit resource",
       list({taking(4, "deviceclass.resource.kubernetes.io/tpu.google.com")}),
       {},
       2},
      {"a class's own resource",
       list({taking(8, "acme.example/tpu"), taking(1, "acme.example/nic")}),
       {},
       1},
  };
  for (const auto& one : table) {
    INFO(one.name);
    auto pod = tpu_pod("tpu-v6e-slice", "2x4");
    pod["spec"]["containers"] = one.containers;
    pod["spec"]["initContainers"] = one.init_containers;
    CHECK(explained(with(alone(pod), renamed_class)).node_pool.at("initialNodeCount") == one.nodes);
  }
}

TEST_CASE("node pools: a pod gets a pool if the nodes will have what it selects") {
  const auto reserved = selecting(keys::reservation, "r1")[0];
  const std::vector<std::pair<const char*, Documents>> table{
      {"the region", selecting("topology.kubernetes.io/region", "r")},
      {"GKE's name for the zone", selecting("topology.gke.io/zone", "r-b")},
      {"any host name", requiring({"kubernetes.io/hostname Exists"})},
      {"pods on a node", selecting("cloud.google.com/gke-max-pods-per-node", "15")},
      {"the family", selecting("cloud.google.com/machine-family", "ct5p")},
      {"a host's chips", selecting("cloud.google.com/gke-accelerator-count", "4")},
      {"spot machines", selecting(keys::spot, "true")},
      {"a reservation", selecting("cloud.google.com/reservation-affinity", "specific", reserved)},
      {"another project's reservation", selecting(keys::reservation_project, "p", reserved)},
      {"an assumed label", selecting("nfd.kubernetes.io/avx", "true")},
      {"one of several zones", requiring({"topology.kubernetes.io/zone In r-a r-b"})},
      {"the second term", requiring({"own Exists", "tier In b"})},
      {"a label from the selector", requiring({"own Exists"}, selecting("own", "x")[0])},
      {"an assumed label in a term", requiring({"nfd.kubernetes.io/avx Exists"})},
      {"no spot machines", requiring({"cloud.google.com/gke-spot DoesNotExist"})},
  };
  for (const auto& one : table) {
    INFO(one.first);
    const auto answer = explained(one.second);
    CHECK(answer.node_pool.is_object());
    CHECK_THAT(join(answer.notes), !ContainsSubstring("would be refused"));
  }
}

TEST_CASE("node pools: a selector that the pool cannot meet is refused") {
  for (const char* key :
       {"cloud.google.com/gke-flex-start", "node-role.kubernetes.io/worker",
        "sandbox.gke.io/runtime", keys::reservation_project, keys::placement_policy}) {
    CHECK_THAT(join(explained(selecting(key, "true")).notes),
               ContainsSubstring(fmt::format("refused: the pod selects the label \"{}\"", key)));
  }
}

TEST_CASE("node pools: an assumed label is left to the program that owns it") {
  const auto pool = explained(selecting("acme.example/ready", "true")).node_pool;
  CHECK_FALSE(pool.at("config").at("labels").contains("acme.example/ready"));
}

TEST_CASE("node pools: a compute class and a placement policy are the pod's") {
  const auto pod = selecting(keys::compute_class, "fast", tpu_pod("tpu7x", "4x4x4"))[0];
  const auto answer = explained(selecting(keys::placement_policy, "mine", pod));
  CHECK(answer.node_pool.at("config").at("labels").at(keys::compute_class) == "fast");
  CHECK(answer.node_pool.at("placementPolicy") == Json{{"policyName", "mine"}});
  CHECK_THAT(join(answer.notes), !ContainsSubstring("would be refused"));
}

TEST_CASE("node pools: nodes get the scopes to pull an image") {
  const auto scopes_with = [](const NodePoolSettings& settings) {
    const auto pool = explain_node_pool(tpu_pod(), {}, settings).node_pool;
    return join(texts_of(pool.at("config"), "oauthScopes"));
  };
  const std::string auth = "https://www.googleapis.com/auth/";
  CHECK_THAT(scopes_with({}), ContainsSubstring(auth + "devstorage.read_only") &&
                                  !ContainsSubstring("cloud-platform"));
  CHECK(scopes_with({.service_account = "nodes@acme.example"}) == auth + "cloud-platform");
  CHECK(scopes_with({.oauth_scopes = {"a", auth + "b"}}) == auth + "a, " + auth + "b");
}

TEST_CASE("node pools: a pod that gets none is told why") {
  const std::vector<std::pair<const char*, Documents>> table{
      {"is 0", annotated(keys::completion_index, "1")},
      {"disable-autoprovisioning", annotated(keys::disable, "true")},
      {"has no cloud.google.com/gke-tpu-topology", changed(R"({"spec": {"nodeSelector": null}})")},
      {"no Job", changed(R"({"metadata": {"labels": null, "ownerReferences": null}})")},
      {"asks for no TPUs", alone(tpu_pod("tpu-v5p-slice", "2x2x2", 0))},
      {"asks for no TPUs", claiming("2x2", {chips(4, "unknown")})},
  };
  for (const auto& one : table) {
    const auto answer = explained(one.second);
    CHECK(answer.node_pool.is_null());
    CHECK_THAT(join(answer.notes), ContainsSubstring(one.first));
  }
}

TEST_CASE("node pools: a wrong pod is an error") {
  const auto shaped = [](const char* topology, const char* accelerator = "tpu-v5p-slice",
                         const Json& count = 4) {
    return alone(tpu_pod(accelerator, topology, count));
  };
  const auto of_a_plain_job = patched(tpu_pod(), R"({"metadata": {"labels": null}})");
  const std::vector<std::pair<const char*, Documents>> table{
      {"not one of tpu-v3-device", shaped("2x2x2", "tpu-v9")},
      {"needs cloud.google.com/gke-tpu-accelerator",
       changed(R"({"spec": {"nodeSelector": {"cloud.google.com/gke-tpu-accelerator": null}}})")},
      {"like 2x2x4", shaped("2x2")},
      {"like 2x2x4", shaped("")},
      {"like 2x2x4", shaped("2x0x2")},
      {"like 2x2x4", shaped("2x-2x-2")},
      {"like 2x2x4", shaped("02x2x2")},
      {"at most 8960 chips", shaped("4294967296x4294967296x4")},
      {"hosts of 2x2", shaped("3x3x4")},
      {"power of two", shaped("2x6", "tpu-v6e-slice")},
      {"has no slice of 2x2", shaped("2x2", "tpu-v3-slice")},
      {"asks for 8 TPU chips, but a host of a 4x4 slice", shaped("4x4", "tpu-v6e-slice", 8)},
      {"has 8 or 4", shaped("2x4", "tpu-v6e-slice", 2)},
      {"whole number of chips", shaped("2x2x2", "tpu-v5p-slice", "500m")},
      {"asks for 2 TPU chips", claiming("4x4", {chips(2)})},
      {"above 0", claiming("2x2", {chips(-1)})},
      {R"(ResourceClaimTemplate "c" was not found)", alone(claiming("2x2", {chips(4)})[0])},
      {"no name for a pool",
       changed(R"({"metadata": {"labels": {"jobset.sigs.k8s.io/job-key": "abc"}}})")},
      {"its pool's nodes would have", selecting(keys::node_pool, "other")},
      {R"(would have "r-b")", selecting("topology.kubernetes.io/zone", "a")},
      {"selects one node", selecting("kubernetes.io/hostname", "a")},
      {R"(would have "amd64")", selecting("kubernetes.io/arch", "arm64")},
      {"topology.kubernetes.io/zone In r-a", requiring({"topology.kubernetes.io/zone In r-a"})},
      {R"(meet "own Exists" or "tier NotIn b")", requiring({"own Exists", "tier NotIn b"})},
      {"gke-spot In true", requiring({"cloud.google.com/gke-spot In true"})},
      {R"(would have "standard")", selecting("cloud.google.com/gke-provisioning", "spot")},
      {"node_pools.node_labels sets it", selecting("tier", "a")},
      {"only the nodes of a JobSet", selecting(keys::old_owner_job_set, "x", of_a_plain_job)},
      {"may not put on nodes", copying(keys::owner_namespace)},
      {"may not put on nodes", copying(keys::manager)},
      {"may not put on nodes", copying("node-restriction.kubernetes.io/trusted")},
      {"not in node_pools.allowed_service_accounts",
       annotated(keys::service_account, "admin@acme.example")},
      {"not NETWORK:SUBNET", annotated(keys::networks, "a")},
  };
  for (const auto& one : table)
    CHECK_THROWS_WITH(explained(one.second), ContainsSubstring(one.first));
}

TEST_CASE("node pools: a pod's labels cannot pass its pool off as another job's") {
  auto pod = tpu_pod();
  pod["metadata"]["labels"] = {{keys::job_set_name, "victim"},
                               {keys::job_key, "abcdef"},
                               {keys::parent_namespace, "victim"}};
  pod["spec"]["nodeSelector"][keys::owner_job_set] = "victim";
  const auto job = with({}, R"({"kind": "Job", "metadata": {"name": "train-w-0", "uid": "1"}})");
  const auto pool = explain_node_pool(pod, job, {.pod_labels = {keys::parent_namespace}}).node_pool;
  CHECK_THAT(text_of(pool, "name"), Catch::Matchers::StartsWith("train-w-0-"));
  CHECK_THAT(to_text(pool), !ContainsSubstring("victim") && !ContainsSubstring("abcde"));
}

}  // namespace
}  // namespace polydra::controller::pools
