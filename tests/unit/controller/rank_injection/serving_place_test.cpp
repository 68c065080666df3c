#include "controller/rank_injection/plan.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::rank_injection {
namespace {

using Catch::Matchers::ContainsSubstring;

Json patched(Json object, const char* patch) {
  object.merge_patch(Json::parse(patch));
  return object;
}

Plan plan_with(const Json& pod, const Json& owner) {
  static const Profiles profiles{
      {"p", parse_profile("p",
                          "env: [{name: MULTISLICE, value: x, when: {multislice: true}}, {name: A, "
                          "value: '${rank}/${world_size} ${slice_rank} ${job} ${slice_hosts}'}]",
                          "p.yaml")}};
  const std::vector<Json> file(1, owner);
  return plan_injection(parse_pod(pod), profiles, file_lookup("", file));
}

std::string place_of(const Json& pod, const Json& owner) {
  const auto added = plan_with(pod, owner).containers.at(0).added;
  REQUIRE(added.size() == 1);
  return added[0].value;
}

Json pod_named(const std::string& name, const char* owner_kind, const std::string& owner) {
  auto pod = Json::parse(R"({"metadata": {"labels": {"polydra.dev/wiring": "p"}},
                             "spec": {"containers": [{"name": "main"}]}})");
  pod["metadata"]["name"] = name;
  pod["metadata"]["ownerReferences"][0] = {{"kind", owner_kind}, {"name", owner}};
  return pod;
}

TEST_CASE("rank injection: a StatefulSet's pods are ranked from its first ordinal") {
  const auto set = Json::parse(R"({"kind": "StatefulSet", "metadata": {"name": "s"},
      "spec": {"replicas": 2, "serviceName": "net", "podManagementPolicy": "Parallel"}})");
  const auto pod = [](const char* name) { return pod_named(name, "StatefulSet", "s"); };
  CHECK(place_of(pod("s-1"), set) == "1/2 1 s s-0.net,s-1.net");
  CHECK(plan_with(pod("s-1"), set).notes.empty());
  const auto later = patched(set, R"({"spec": {"ordinals": {"start": 5}}})");
  CHECK(place_of(pod("s-5"), later) == "0/2 0 s s-5.net,s-6.net");
  const auto ordered = patched(set, R"({"spec": {"podManagementPolicy": "OrderedReady"}})");
  CHECK_THAT(join(plan_with(pod("s-0"), ordered).notes), ContainsSubstring("to Parallel"));

  CHECK_THROWS_WITH(place_of(pod("s-2"), set), ContainsSubstring("pod 2 of its StatefulSet"));
  CHECK_THROWS_WITH(place_of(pod("s-4"), later), ContainsSubstring("which has 2 pods"));
  CHECK_THROWS_WITH(place_of(pod("other"), set), ContainsSubstring("is not s-ORDINAL"));
  CHECK_THROWS_WITH(place_of(pod("s-0"), patched(set, R"({"spec": {"serviceName": null}})")),
                    ContainsSubstring("the StatefulSet's spec.serviceName"));
  CHECK_THROWS_WITH(place_of(pod("s-0"), Json::object()), ContainsSubstring("is not in the file"));
}

/// Of the group "w-1", as the StatefulSet controller makes it, before LeaderWorkerSet's webhook.
Json group_member(int index, const TextMap& annotations) {
  const std::string prefix = "leaderworkerset.sigs.k8s.io/";
  auto pod = index == 0 ? pod_named("w-1", "StatefulSet", "w")
                        : pod_named(fmt::format("w-1-{}", index), "StatefulSet", "w-1");
  auto& meta = pod["metadata"];
  meta["labels"][prefix + "name"] = "w";
  if (index == 0) meta["labels"][prefix + "worker-index"] = "0";
  if (index != 0) meta["annotations"][prefix + "leader-name"] = "w-1";
  for (const auto& [key, value] : annotations) meta["annotations"][prefix + key] = value;
  pod["spec"].update({{"hostname", meta["name"]}, {"subdomain", "w"}});
  return pod;
}

Json leader_worker_set(const char* leader_profile, const char* worker_profile = "p") {
  auto set = Json::parse(R"({"kind": "LeaderWorkerSet", "metadata": {"name": "w"}})");
  auto& templates = set["spec"]["leaderWorkerTemplate"];
  templates["workerTemplate"]["metadata"]["labels"][profile_label] = worker_profile;
  if (leader_profile != nullptr)
    templates["leaderTemplate"]["metadata"]["labels"][profile_label] = leader_profile;
  return set;
}

TEST_CASE("rank injection: each group of a LeaderWorkerSet is a job") {
  struct Case {
    int index;
    TextMap annotations;
    Json set;
    const char* place;
  };
  const TextMap three{{"size", "3"}};
  const auto alike = leader_worker_set(nullptr);
  const auto with_router = leader_worker_set("other");
  const std::vector<Case> table{
      {0, three, alike, "0/3 0 w-1 w-1.w,w-1-1.w,w-1-2.w"},
      {2, three, alike, "2/3 2 w-1 w-1.w,w-1-1.w,w-1-2.w"},
      {2, three, leader_worker_set("p"), "2/3 2 w-1 w-1.w,w-1-1.w,w-1-2.w"},
      {2, three, Json::object(), "2/3 2 w-1 w-1.w,w-1-1.w,w-1-2.w"},
      {1, three, with_router, "0/2 0 w-1 w-1-1.w,w-1-2.w"},
      {0, three, leader_worker_set("p", "other"), "0/1 0 w-1 w-1.w"},
      {0,
       {{"size", "2"}, {"subdomainPolicy", "UniquePerReplica"}},
       alike,
       "0/2 0 w-1 w-1.w-1,w-1-1.w-1"},
      {1, {{"size", "4"}, {"subgroup-size", "2"}}, alike, "1/4 1 w-1-0 w-1.w,w-1-1.w"},
      {2, {{"size", "4"}, {"subgroup-size", "2"}}, alike, "2/4 0 w-1-1 w-1-2.w,w-1-3.w"},
      {4, {{"size", "5"}, {"subgroup-size", "2"}}, with_router, "3/4 1 w-1-1 w-1-3.w,w-1-4.w"},
  };
  for (const auto& one : table)
    CHECK(place_of(group_member(one.index, one.annotations), one.set) == one.place);

  const auto uneven = group_member(1, {{"size", "3"}, {"subgroup-size", "2"}});
  CHECK_THAT(join(plan_with(uneven, alike).notes), ContainsSubstring("count as one slice"));
  CHECK_THROWS_WITH(place_of(group_member(3, three), alike), ContainsSubstring("has 3 pods"));
  CHECK_THROWS_WITH(place_of(group_member(1, {}), alike), ContainsSubstring("k8s.io/size"));
  CHECK_THROWS_WITH(place_of(group_member(1, {{"size", "2"}, {"subgroup-size", "0"}}), alike),
                    ContainsSubstring("must have from 1"));
}

TEST_CASE("rank injection: the hosts of a Ray worker replica are given names") {
  const auto cluster = Json::parse(R"({"kind": "RayCluster", "metadata": {"name": "ray"}, "spec":
      {"workerGroupSpecs": [{"groupName": "one"}, {"groupName": "two", "numOfHosts": 2}]}})");
  const auto worker = patched(pod_named("", "RayCluster", "ray"), R"({"metadata": {"labels": {
      "ray.io/group": "two", "ray.io/worker-group-replica-index": "3",
      "ray.io/replica-host-index": "1"}}})");
  CHECK(place_of(worker, cluster) == "1/2 1 two-3 two-3-0.ray-headless,two-3-1.ray-headless");
  CHECK(plan_with(worker, cluster).spec ==
        TextMap{{"hostname", "two-3-1"}, {"subdomain", "ray-headless"}});
  const auto named = patched(worker, R"({"spec": {"hostname": "two-3-1", "subdomain": "own"}})");
  CHECK(place_of(named, cluster) == "1/2 1 two-3 two-3-0.own,two-3-1.own");
  CHECK(plan_with(named, cluster).spec.empty());

  const auto alone = patched(worker, R"({"metadata": {"labels": {
      "ray.io/group": "one", "ray.io/replica-host-index": null}}})");
  CHECK(place_of(alone, cluster) == "0/1 0 one-3 one-3-0");
  CHECK(plan_with(alone, cluster).spec.at("hostname") == "one-3-0");

  const auto refusal = [&](const char* patch) { return place_of(patched(worker, patch), cluster); };
  CHECK_THROWS_WITH(refusal(R"({"metadata": {"labels": {"ray.io/group": "headgroup"}}})"),
                    ContainsSubstring("label only the workers' templates"));
  CHECK_THROWS_WITH(refusal(R"({"metadata": {"labels": {"ray.io/replica-host-index": null}}})"),
                    ContainsSubstring("RayMultiHostIndexing"));
}

}  // namespace
}  // namespace polydra::controller::rank_injection
