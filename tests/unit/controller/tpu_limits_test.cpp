#include "controller/tpu_limits/conversion.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::tpu_limits {
namespace {

/// From words such as "i4 s1 m2": init containers, sidecars and main containers, with their limits.
Json pod_with(const std::string& containers) {
  Json pod;
  for (const auto& word : core::split(containers, ' ')) {
    auto& list = pod["spec"][word[0] == 'm' ? "containers" : "initContainers"];
    Json container{{"name", word}};
    container["resources"]["limits"][tpu_resource] = word.substr(1, 1);
    if (word[0] == 's') container["restartPolicy"] = "Always";
    list.push_back(container);
  }
  return pod;
}

Layout layout_for(const std::string& containers) {
  return lay_out(rank_injection::parse_pod(pod_with(containers)), tpu_resource);
}

/// Each container's requests, as letters that repeat for each chip.
std::string chips_of(const std::string& containers) {
  const auto layout = layout_for(containers);
  std::vector<std::string> all;
  for (const auto& name : core::split(containers, ' ')) {
    auto& chips = all.emplace_back();
    for (const auto request : layout.blocks.at(layout.containers.at(name)).requests)
      chips.append(layout.request_sizes.at(request), static_cast<char>('a' + request));
  }
  return join(all, " ");
}

TEST_CASE("an init container's block is made of those that are not in use yet") {
  CHECK(chips_of("m4") == "aaaa");
  CHECK(chips_of("m2 m2x") == "aa bb");
  CHECK(chips_of("i4 m4") == "aaaa aaaa");
  CHECK(chips_of("i4 m1") == "abbb a");
  CHECK(chips_of("i1 m4") == "aaaa aaaa");
  CHECK(chips_of("i4 i2 m1") == "abcc ab a");
  CHECK(chips_of("i4 m1 m2") == "bbac a bb");
  CHECK(chips_of("i2 m1 m1x m1y") == "ab a b c");
  CHECK(chips_of("i8 m4") == "aaaabbbb aaaa");
  CHECK(chips_of("i2 s2") == "aa aa");
  CHECK(chips_of("s2 i2") == "aa bb");
  CHECK(chips_of("s1 i4 m2") == "b aacc aa");
}

TEST_CASE("only an init container with no request of its own is warned of its variables") {
  CHECK(layout_for("i4 m2 m2x").warnings.size() == 1);
  CHECK(layout_for("i4 m2").warnings.empty());
}

TEST_CASE("limits that no host can give are refused") {
  for (const auto* containers : {"m3", "i6 m2", "m8 m1", "s1 i8"})
    CHECK_THROWS_AS(layout_for(containers), Refusal);
  CHECK(layout_for("m0").blocks.empty());
}

TEST_CASE("the patch keeps the pod's own claims, annotations and other limits") {
  auto pod = pod_with("i4 m1");
  pod["metadata"]["annotations"]["own"] = "kept";
  pod["spec"]["resourceClaims"] = Json::parse(R"([{"name": "polydra-tpu"}])");
  auto& resources = pod["spec"]["containers"][0]["resources"];
  resources["claims"] = pod["spec"]["resourceClaims"];
  resources["limits"]["cpu"] = "1";
  resources["requests"][tpu_resource] = "1";
  const auto converted = pod.patch(conversion_patch(pod, tpu_resource, layout_for("i4 m1"), "t"));
  CHECK(converted["spec"]["containers"][0]["resources"] == Json::parse(R"({
    "limits": {"cpu": "1"}, "requests": {},
    "claims": [{"name": "polydra-tpu"}, {"name": "polydra-tpu-2", "request": "chips-0"}]})"));
  CHECK(converted["spec"]["resourceClaims"].size() == 2);
  CHECK(parse_meta(converted).annotations ==
        TextMap{{"own", "kept"}, {limits_annotation, "m1=1,i4=4"}});
}

TEST_CASE("an update may put back only the limits that were converted") {
  const auto pod = pod_with("m2");
  auto before = pod;
  before["metadata"] = Json::object();
  before = before.patch(conversion_patch(before, tpu_resource, layout_for("m2"), "t"));
  CHECK(restores_limits(pod, before, tpu_resource));
  auto larger = pod;
  larger["spec"]["containers"][0]["resources"]["limits"][tpu_resource] = "4";
  CHECK_FALSE(restores_limits(larger, before, tpu_resource));
  CHECK_FALSE(restores_limits(pod, pod, tpu_resource));
}

TEST_CASE("a pod that a device plugin could serve is left to it") {
  const auto node = [](const TextMap& labels, const std::string& chips) {
    Json object;
    object["metadata"]["labels"] = labels;
    object["status"]["capacity"][tpu_resource] = chips;
    object["status"]["allocatable"][tpu_resource] = "0";
    Objects<TpuNode> nodes;
    if (auto parsed = TpuNode::parse(object)) nodes["n"] = std::make_shared<TpuNode>(*parsed);
    return nodes;
  };
  const auto selecting = [](const TextMap& labels) {
    auto pod = pod_with("m4");
    pod["spec"]["nodeSelector"] = labels;
    return pod;
  };
  CHECK(may_use_device_plugin(selecting({}), node({}, "4")));
  CHECK_FALSE(may_use_device_plugin(selecting({}), node({}, "0")));
  CHECK_FALSE(may_use_device_plugin(selecting({{"pool", "a"}}), node({{"pool", "b"}}, "4")));

  const TextMap gke{{"cloud.google.com/gke-tpu-topology", "2x4"}};
  auto gke_dra = gke;
  gke_dra["cloud.google.com/gke-tpu-dra-driver"] = "true";
  CHECK(may_use_device_plugin(selecting(gke), {}));
  CHECK_FALSE(may_use_device_plugin(selecting(gke_dra), {}));
  CHECK_FALSE(may_use_device_plugin(selecting(gke), node(gke_dra, "0")));
}

}  // namespace
}  // namespace polydra::controller::tpu_limits
