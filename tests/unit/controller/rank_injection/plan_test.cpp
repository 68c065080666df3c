#include "controller/rank_injection/plan.hpp"

#include "unit/catch.hpp"

namespace polydra::controller::rank_injection {
namespace {

using Catch::Matchers::ContainsSubstring;
using Documents = std::vector<Json>;

constexpr const char* index_annotation = "batch.kubernetes.io/job-completion-index";

Json merged(Json object, const std::string& patch) {
  object.merge_patch(Json::parse(patch));
  return object;
}

Documents list_of(std::initializer_list<Json> objects) { return objects; }

Json& pod_spec_in(Json& job) { return job["spec"]["template"]["spec"]; }

/// `pod_spec` is a merge patch.
Json indexed_job(const char* profile = "torch", std::int64_t size = 3,
                 const std::string& pod_spec = "{}") {
  auto job = Json::parse(R"({"kind": "Job", "metadata": {"name": "train"}})");
  job["spec"] = {{"completionMode", "Indexed"}, {"completions", size}, {"parallelism", size}};
  job["spec"]["template"]["metadata"]["labels"][profile_label] = profile;
  pod_spec_in(job) =
      merged(Json::parse(R"({"subdomain": "peers", "containers": [{"name": "main"}]})"), pod_spec);
  return job;
}

/// As the Job controller makes it.
Json pod_of(const Json& job, int index = 1) {
  const auto name = parse_meta(job).name;
  auto pod = job.at("spec").at("template");
  pod["metadata"]["ownerReferences"][0] = {{"kind", "Job"}, {"name", name}};
  pod["metadata"]["annotations"][index_annotation] = std::to_string(index);
  pod["spec"]["hostname"] = fmt::format("{}-{}", name, index);
  return pod;
}

Json replicated(const char* name, int replicas, const Json& job) {
  return {{"name", name}, {"replicas", replicas}, {"template", job}};
}

Json job_set_of(std::initializer_list<Json> groups) {
  auto job_set = Json::parse(R"({"kind": "JobSet", "metadata": {"name": "set"}})");
  job_set["spec"]["replicatedJobs"] = Documents(groups);
  return job_set;
}

/// As JobSet's controller makes them.
Documents jobs_of(const Json& job_set, const std::string& coordinator = "") {
  const auto& groups = items_of(job_set.at("spec"), "replicatedJobs");
  int total = 0;
  for (const auto& group : groups) total += group.at("replicas").get<int>();
  Documents jobs;
  for (const auto& group : groups) {
    for (int index = 0; index < group.at("replicas").get<int>(); ++index) {
      auto job = group.at("template");
      job["metadata"]["name"] = fmt::format("set-{}-{}", text_of(group, "name"), index);
      pod_spec_in(job)["subdomain"] = "set";
      const TextMap labels{{"jobset-name", "set"},
                           {"replicatedjob-name", text_of(group, "name")},
                           {"replicatedjob-replicas", to_text(group.at("replicas"))},
                           {"global-replicas", std::to_string(total)},
                           {"job-index", std::to_string(index)},
                           {"coordinator", coordinator}};
      for (const auto& [key, value] : labels)
        job["spec"]["template"]["metadata"]["labels"]["jobset.sigs.k8s.io/" + key] = value;
      jobs.push_back(job);
    }
  }
  return jobs;
}

struct Outcome {
  /// The variables that are added, by container.
  std::map<std::string, TextMap> env{};
  std::string notes{};
};

Outcome planned(const Json& pod, const Documents& file) {
  static const auto profiles = [] {
    auto all = load_profiles({});
    all["all"] = parse_profile(
        "all", "env: [{name: R, value: '${rank} ${world_size} ${host} ${coordinator} ${hosts}'}]",
        "all.yaml");
    return all;
  }();
  const auto plan = plan_injection(parse_pod(pod), profiles, file_lookup("", file));
  Outcome outcome{.notes = join(plan.notes, "\n")};
  for (const auto& one : plan.containers) {
    for (const auto& variable : one.added)
      outcome.env[one.container.name][variable.name] = variable.value;
  }
  return outcome;
}

Outcome in_job(const Json& job, Documents file = {}, int index = 1) {
  file.push_back(job);
  return planned(pod_of(job, index), file);
}

TEST_CASE("rank injection: one pod needs no subdomain, and the host's network needs a DNS policy") {
  CHECK(
      in_job(indexed_job("torch", 1, R"({"subdomain": null})"), {}, 0).env["main"]["MASTER_ADDR"] ==
      "train-0");
  const auto on_the_host = [](const char* policy) {
    auto job = indexed_job();
    pod_spec_in(job).update({{"hostNetwork", true}, {"dnsPolicy", policy}});
    return in_job(job).notes;
  };
  CHECK_THAT(on_the_host("ClusterFirst"), ContainsSubstring("dnsPolicy"));
  CHECK(on_the_host("ClusterFirstWithHostNet").empty());
}

TEST_CASE("rank injection: a JobSet's ranks are distinct, and the coordinator is first") {
  struct Case {
    const char* name;
    std::string coordinator;
    std::string hosts;
  };
  const std::vector<Case> table{
      {"no coordinator", "", "set-a-0-0.net,set-b-0-0.set,set-b-1-0.set"},
      {"one of the ranks", "set-b-1-0.set", "set-b-1-0.set,set-a-0-0.net,set-b-0-0.set"},
      {"a pod of another profile", "set-c-0-0.set", "set-a-0-0.net,set-b-0-0.set,set-b-1-0.set"},
  };
  const auto job_set =
      merged(job_set_of({replicated("a", 1, indexed_job("all", 1, R"({"subdomain": "net"})")),
                         replicated("c", 1, indexed_job("tpu", 1)),
                         replicated("b", 2, indexed_job("all", 1, R"({"subdomain": "set"})"))}),
             R"({"spec": {"network": {"enableDNSHostnames": false}}})");
  for (const auto& one : table) {
    INFO(one.name);
    const auto hosts = core::split(one.hosts, ',');
    std::vector<std::string> expected;
    std::vector<std::string> given;
    expected.reserve(hosts.size());
    for (const auto& host : hosts) {
      expected.push_back(fmt::format("{} 3 {} {} {}", expected.size(), host,
                                     one.coordinator.empty() ? hosts[0] : one.coordinator,
                                     one.hosts));
    }
    auto jobs = jobs_of(job_set, one.coordinator);
    pod_spec_in(jobs[0])["subdomain"] = "net";
    for (const int job : {0, 2, 3})
      given.push_back(in_job(jobs[job], list_of({job_set}), 0).env["main"]["R"]);
    std::ranges::sort(given);
    CHECK(given == expected);
  }
}

TEST_CASE("rank injection: labels do for one replicated job, and a JobSet stands in for its Job") {
  const auto job_set = job_set_of({replicated("w", 2, indexed_job())});
  const auto job = jobs_of(job_set)[1];
  const TextMap env{{"RANK", "4"},
                    {"WORLD_SIZE", "6"},
                    {"MASTER_ADDR", "set-w-0-0.set"},
                    {"MASTER_PORT", "29500"},
                    {"LOCAL_RANK", "0"},
                    {"LOCAL_WORLD_SIZE", "1"},
                    {"PET_NODE_RANK", "$(RANK)"},
                    {"PET_NNODES", "$(WORLD_SIZE)"},
                    {"PET_MASTER_ADDR", "$(MASTER_ADDR)"},
                    {"PET_MASTER_PORT", "$(MASTER_PORT)"}};
  CHECK(in_job(job).env["main"] == env);
  CHECK(planned(pod_of(job), list_of({job_set})).env["main"] == env);
  const auto by_hand = merged(pod_of(indexed_job()), R"({
      "metadata": {"name": "set-w-1-1-abcde", "ownerReferences": null},
      "spec": {"hostname": null, "subdomain": null}})");
  CHECK(planned(by_hand, list_of({job_set})).env["main"] == env);
  const auto on_a_network = merged(job_set, R"({"spec": {"network": {"subdomain": "net"}}})");
  CHECK(planned(by_hand, list_of({on_a_network})).env["main"]["MASTER_ADDR"] == "set-w-0-0.net");
}

TEST_CASE("rank injection: only containers with TPUs get variables") {
  const auto job = indexed_job("tpu", 2, R"({
      "resourceClaims": [{"name": "tpu", "resourceClaimName": "mixed"}],
      "containers": [{"name": "logs", "resources": {"limits": {"google.com/tpu": 0}}},
                     {"name": "net", "resources": {"claims": [{"name": "tpu", "request": "nic"}]}},
                     {"name": "work", "resources": {"claims": [{"name": "tpu"}]}}]})");
  auto file = Json::parse(R"json([
      {"kind": "DeviceClass", "metadata": {"name": "ours"},
       "spec": {"selectors": [{"cel": {"expression": "device.driver == 'tpu.google.com'"}}]}},
      {"kind": "DeviceClass", "metadata": {"name": "nic"},
       "spec": {"selectors": [{"cel": {"expression": "!(device.driver == 'tpu.google.com')"}}]}},
      {"kind": "ResourceClaim", "metadata": {"name": "mixed"}, "spec": {"devices": {"requests": [
          {"name": "nic", "exactly": {"deviceClassName": "nic"}},
          {"name": "chips", "firstAvailable": [{"name": "a", "deviceClassName": "ours"}]}]}}}
      ])json")
                  .get<Documents>();
  auto outcome = in_job(job, file);
  CHECK(outcome.env.size() == 1);
  CHECK(outcome.env["work"] == TextMap{{"TPU_WORKER_ID", "1"},
                                       {"TPU_NAME", "train"},
                                       {"TPU_WORKER_HOSTNAMES", "train-0.peers,train-1.peers"}});
  CHECK_THAT(outcome.notes, ContainsSubstring("omit_env"));
  file[0]["spec"]["config"][0]["opaque"] =
      Json::parse(R"({"driver": "tpu.google.com", "parameters": {"omit_env": ["TPU_WORKER_*"]}})");
  CHECK(in_job(job, file).notes.empty());
}

TEST_CASE("rank injection: on TPU7x each container is a worker") {
  const auto job = indexed_job("tpu", 2, R"({
      "nodeSelector": {"cloud.google.com/gke-tpu-accelerator": "tpu7x",
                       "cloud.google.com/gke-tpu-topology": "2x2x2"},
      "containers": [{"name": "a", "resources": {"limits": {"google.com/tpu": 2}}},
                     {"name": "logs"}],
      "initContainers": [{"name": "check", "resources": {"limits": {"google.com/tpu": 2}}},
                         {"name": "b", "resources": {"limits": {"google.com/tpu": 2}},
                          "restartPolicy": "Always"}]})");
  auto outcome = in_job(jobs_of(job_set_of({replicated("s", 3, job)}))[2]);
  const TextMap second{
      {"TPU_WORKER_ID", "3"},
      {"TPU_NAME", "set-s-2"},
      {"TPU_WORKER_HOSTNAMES", "set-s-2-0.set,set-s-2-1.set"},
      {"TPU_PROCESS_ADDRESSES",
       "set-s-2-0.set:8471,set-s-2-0.set:8472,set-s-2-1.set:8471,set-s-2-1.set:8472"},
      {"TPU_PROCESS_PORT", "8472"},
      {"MEGASCALE_NUM_SLICES", "3"},
      {"MEGASCALE_SLICE_ID", "2"},
      {"MEGASCALE_COORDINATOR_ADDRESS", "set-s-0-0.set:8081"},
      {"MEGASCALE_PORT", "8082"}};
  CHECK(outcome.env["b"] == second);
  CHECK(outcome.env["a"]["TPU_WORKER_ID"] == "2");
  CHECK(outcome.env["a"]["TPU_PROCESS_PORT"] == "8471");
  CHECK(outcome.env["check"] == outcome.env["a"]);
  CHECK_THAT(outcome.notes, !ContainsSubstring("topology takes"));
}

TEST_CASE("rank injection: Megascale's coordinator is the first worker, whatever the JobSet's is") {
  const auto job_set = job_set_of({replicated("s", 2, indexed_job("tpu", 2))});
  CHECK(in_job(jobs_of(job_set, "set-s-1-1.set")[1]).env["main"]["MEGASCALE_COORDINATOR_ADDRESS"] ==
        "set-s-0-0.set");
}

TEST_CASE("rank injection: what shows that a pod is for TPU7x") {
  struct Case {
    const char* name;
    std::string pod_spec;
    const char* test_of_generation;
    bool is_tpu7x;
  };
  const auto affinity = [](const std::string& relation) {
    return R"({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchExpressions": [
            {"key": "tpu.google.com/accelerator", "values": ["tpu7x"], "operator": ")" +
           relation + R"("}]}]}}}})";
  };
  const std::vector<Case> table{
      {"a label of one's own", R"({"nodeSelector": {"pool-of": "tpu7x-or-v5p"}})", "!= ''", false},
      {"an affinity for it", affinity("In"), "!= ''", true},
      {"an affinity against it", affinity("NotIn"), "!= ''", false},
      {"a selector for it", "{}", "== 'tpu7x'", true},
      {"a selector against it", "{}", "!= 'tpu7x'", false},
  };
  for (const auto& one : table) {
    INFO(one.name);
    auto job = indexed_job("tpu", 3, one.pod_spec);
    pod_spec_in(job)["resourceClaims"][0] = {{"name", "tpu"}, {"resourceClaimTemplateName", "t"}};
    pod_spec_in(job)["containers"][0]["resources"]["claims"][0]["name"] = "tpu";
    auto claim = Json::parse(R"({"kind": "ResourceClaimTemplate", "metadata": {"name": "t"}})");
    auto& request = claim["spec"]["spec"]["devices"]["requests"][0]["exactly"];
    request["deviceClassName"] = "tpu.google.com";
    request["selectors"][0]["cel"]["expression"] =
        fmt::format("device.attributes['tpu.google.com'].tpuGen {}", one.test_of_generation);
    CHECK(in_job(job, list_of({claim})).env.at("main").contains("TPU_PROCESS_PORT") ==
          one.is_tpu7x);
  }
}

TEST_CASE("rank injection: the topology stands in for the Job where it is unambiguous") {
  const auto job_on = [](const char* topology, int chips) {
    auto job = indexed_job("tpu");
    pod_spec_in(job)["nodeSelector"]["cloud.google.com/gke-tpu-topology"] = topology;
    pod_spec_in(job)["containers"][0]["resources"]["limits"]["google.com/tpu"] = chips;
    return job;
  };
  struct Case {
    const char* topology;
    int chips;
    std::size_t hosts;
  };
  const std::vector<Case> table{
      {"4x4", 4, 4}, {"2x4", 8, 1}, {"2x4", 4, 2}, {"2x2x2", 0, 2}, {"1x1", 0, 1}};
  for (const auto& one : table) {
    CAPTURE(one.topology, one.chips);
    const auto job = job_on(one.topology, one.chips);
    const auto hosts = planned(pod_of(job, 0), {}).env.at("main").at("TPU_WORKER_HOSTNAMES");
    CHECK(core::split(hosts, ',').size() == one.hosts);
    CHECK_THAT(in_job(job).notes,
               ContainsSubstring(fmt::format("takes {} such pods, but its Job has 3", one.hosts)));
  }
  CHECK_THROWS_WITH(planned(pod_of(job_on("2x4", 0), 0), {}),
                    ContainsSubstring("which has the size, is not in the file"));
}

TEST_CASE("rank injection: a sub-slice has the size of its annotation, which its claim repeats") {
  auto job = indexed_job("tpu", 2, R"({
      "nodeSelector": {"cloud.google.com/gke-tpu-topology": "8x8"},
      "resourceClaims": [{"name": "tpu", "resourceClaimName": "c"}],
      "containers": [{"name": "main", "resources": {"claims": [{"name": "tpu"}]}}]})");
  job["spec"]["template"]["metadata"]["annotations"]["cloud.google.com/gke-tpu-slice-topology"] =
      "2x4";
  const auto notes_with = [&](const char* parameter) {
    auto claim = Json::parse(R"({"kind": "ResourceClaim", "metadata": {"name": "c"}, "spec":
        {"devices": {"requests": [{"exactly": {"deviceClassName": "tpu.google.com", "count": 4}}],
         "config": [{"opaque": {"driver": "tpu.google.com",
                                "parameters": {"omit_env": ["TPU_WORKER_*"]}}}]}}})");
    claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["slice_topology"] = parameter;
    return in_job(job, list_of({claim})).notes;
  };
  CHECK(notes_with("2x4").empty());
  CHECK(notes_with("from-pod").empty());
  CHECK_THAT(notes_with(""), ContainsSubstring(R"(parameter slice_topology to "2x4")"));
  CHECK_THAT(notes_with("4x4"), ContainsSubstring(R"(parameter slice_topology to "2x4")"));
}

TEST_CASE("rank injection: a refusal says why") {
  struct Case {
    const char* reason;
    Json job;
    const char* pod_patch = "{}";
    int index = 1;
  };
  const auto job = indexed_job();
  auto ten_containers = indexed_job("tpu", 7000);
  for (int i = 0; i < 10; ++i)
    pod_spec_in(ten_containers)["containers"][i]["name"] = std::to_string(i);
  auto long_name = job;
  long_name["metadata"]["name"] = std::string(62, 'x');
  const std::vector<Case> table{
      {"set its completionMode to Indexed",
       merged(job, R"({"spec": {"completionMode": "NonIndexed"}})")},
      {"runs only 2 of its 3 pods at once", merged(job, R"({"spec": {"parallelism": 2}})")},
      {"must have from 1 to 100000", indexed_job("torch", std::int64_t{1} << 62)},
      {"must be a whole number", merged(job, R"({"spec": {"completions": "3"}})")},
      {"completion index is 3, but", job, "{}", 3},
      {"not a number from 0", job, "{}", -1},
      {"create a headless Service", indexed_job("torch", 3, R"({"subdomain": null})")},
      {"cannot be a Service's name", job, R"({"spec": {"subdomain": "a,b"}})"},
      {"cannot be a host name", long_name},
      {"one of all, mpi, torch, tpu", indexed_job("Torch")},
      {"none of its containers", job,
       R"({"metadata": {"annotations": {"polydra.dev/wiring-containers": "mian"}}})"},
      {"limit of 128 KiB", indexed_job("tpu", 100'000)},
      {"would pass 1 MiB", ten_containers},
      {"spec.resourceClaims lacks", indexed_job("tpu"),
       R"({"spec": {"containers": [{"resources": {"claims": [{"name": "x"}]}}]}})"},
      {"its peers will look for train-1", job, R"({"spec": {"hostname": "x"}})"},
      {"lacks the annotation batch.kubernetes.io/job-completion-index", job,
       R"({"metadata": {"annotations": null}})"},
      {"add it after the pod", job,
       R"({"metadata": {"ownerReferences": [{"kind": "Job", "name": "another"}]}})"},
      {R"(the JobSet "set" is not in the file)",
       jobs_of(job_set_of({replicated("w", 2, job), replicated("x", 1, job)}))[0]},
  };
  for (const auto& one : table) {
    const auto pod = merged(pod_of(one.job, one.index), one.pod_patch);
    CHECK_THROWS_WITH(planned(pod, list_of({one.job})), ContainsSubstring(one.reason));
  }
}

TEST_CASE("rank injection: a bad profile is named with its fault") {
  const TextMap table{
      {"env: [{name: A, value: '${rnak}'}]", "the nearest is rank"},
      {"env: [{name: A, value: '${rank'}]", "lacks its }"},
      {"env: [{name: A, value: '${port}'}]", "needs a port"},
      {"env: [{name: A, value: '${rank:1}'}]", "takes no port"},
      {"env: [{name: A, value: '${port:70000}'}]", "from 1 to 65535"},
      {"env: [{name: A}]", "needs a value"},
      {"env: [{name: A=, value: a}]", "letters, digits and underscores"},
      {"env: [{name: A, value: a}, {name: A, value: b, when: {selects: x}}]", "always wins"},
      {"env: [{name: A, value: a, when: {multislice: 1}}]", "true or false"},
      {"{env: [{name: A, value: a}], devices: {}}", "must name a resource"},
      {"envs: []", "the nearest valid key is env"},
      {"env: []", "at least one variable"},
      {"", "one document"},
  };
  for (const auto& one : table) {
    CHECK_THROWS_WITH(parse_profile("own", one.first, "own.yaml"),
                      ContainsSubstring("own.yaml") && ContainsSubstring(one.second));
  }
}

}  // namespace
}  // namespace polydra::controller::rank_injection
