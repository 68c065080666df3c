#include "controller/node_pools/lifecycle/decisions.hpp"

#include "unit/catch.hpp"
#include "unit/controller/node_pools/pods.hpp"

namespace polydra::controller::pools {
namespace {

using Status = CloudPool::Status;

Design design_of(const Json& pod) {
  const std::vector<Json> nothing;
  return design_pool(WaitingPod::read(pod), {{"team", "train-w-0", "train"}},
                     file_lookup("", nothing), {})
      .value();
}

CloudPool pool_for(const Json& pod) {
  auto pool = parse_cloud_pool(design_of(pod).node_pool);
  pool.status = Status::running;
  return pool;
}

/// The JobSet team/train and its Job train-w-0, which both run, and the pool that they have.
struct Scene {
  std::optional<JobState> job = JobState{{"1"}, "train", 2};
  std::optional<JobSetState> job_set = JobSetState{{"2"}, {{"train-w", 1}}};
  CloudPool pool = pool_for(tpu_pod());
  bool has_pool = true;
  bool has_operation = false;
  bool creation_failed = false;
  bool lookups_fail = false;

  Scene() { log::set_level(log::Level::warning); }  // PoolGc logs each job that has ended.

  template <class State>
  [[nodiscard]] auto finder(const std::optional<State>& state, const char* key) const {
    return [this, &state, key](const ObjectName& name) {
      if (lookups_fail) throw Error("the API server is down");
      return state && name.key() == key ? std::make_shared<const State>(*state) : nullptr;
    };
  }
  [[nodiscard]] OwnerLookup owners() const {
    return {finder(job, "team/train-w-0"), finder(job_set, "team/train")};
  }
};
using S = Scene&;

TEST_CASE("node pools: what a waiting pod calls for") {
  struct Case {
    const char* name;
    void (*change)(S);
    Action action;
  };
  const std::vector<Case> table{
      {"no pool", [](S s) { s.has_pool = false; }, Action::create},
      {"a creation that no list shows yet",
       [](S s) {
         s.has_pool = false;
         s.has_operation = true;
       },
       Action::await_operation},
      {"its own pool", [](S) {}, Action::await_nodes},
      {"a pool that is stopping", [](S s) { s.pool.status = Status::stopping; },
       Action::await_operation},
      {"a pool without the manager's label", [](S s) { s.pool.labels.erase(keys::manager); },
       Action::refuse},
      {"another namespace's pool", [](S s) { s.pool.labels[keys::owner_namespace] = "other"; },
       Action::refuse},
      {"another Job's pool, even a broken one",
       [](S s) {
         s.pool.labels[keys::parent_name] = "other";
         s.pool.status = Status::error;
       },
       Action::refuse},
      {"a pool in error", [](S s) { s.pool.status = Status::error; }, Action::replace_broken},
      {"a pool in error that is being deleted",
       [](S s) {
         s.pool.status = Status::error;
         s.has_operation = true;
       },
       Action::await_operation},
      {"a pool whose creation came up short",
       [](S s) { s.pool.is_partial = s.creation_failed = true; }, Action::replace_broken},
      {"a pool that lacks machines", [](S s) { s.pool.is_partial = s.pool.lacks_machines = true; },
       Action::replace_broken},
      {"a running pool with another error", [](S s) { s.pool.is_partial = true; },
       Action::await_nodes},
      {"a pool of spot nodes",
       [](S s) {
         auto pod = tpu_pod();
         pod["spec"]["nodeSelector"][keys::spot] = "true";
         s.pool = pool_for(pod);
       },
       Action::replace_outdated},
      {"a pool of another topology",
       [](S s) { s.pool = pool_for(tpu_pod("tpu-v5p-slice", "2x2x4")); }, Action::replace_outdated},
      {"a pool of one host", [](S s) { s.pool.placement = {}; }, Action::replace_outdated},
      {"a pool with another topology's policy",
       [](S s) {
         s.pool.placement = {"", "tpu-provisioner-4x4x4"};
       },
       Action::replace_outdated},
      {"an outdated pool that is still being made",
       [](S s) {
         s.pool.labels[keys::hash] = "other";
         s.pool.status = Status::provisioning;
       },
       Action::await_nodes},
      {"a pool from before hashes",
       [](S s) {
         s.pool.labels.erase(keys::hash);
         s.pool.placement = {};
       },
       Action::await_nodes},
  };
  for (const auto& one : table) {
    INFO(one.name);
    Scene scene;
    one.change(scene);
    CHECK(action_for(scene.has_pool ? &scene.pool : nullptr, design_of(tpu_pod()),
                     scene.has_operation, scene.creation_failed) == one.action);
  }
}

TEST_CASE(
    "node pools: a pool is replaced unless it has the placement policy that the pod selects") {
  auto pod = tpu_pod("tpu7x", "4x4x4");
  pod["spec"]["nodeSelector"][keys::placement_policy] = "tpu-provisioner-mine";
  const auto design = design_of(pod);
  auto pool = parse_cloud_pool(design.node_pool);
  CHECK(action_for(&pool, design, false, false) == Action::await_nodes);
  pool.placement.policy = "tpu-provisioner-4x4x4";
  CHECK(action_for(&pool, design, false, false) == Action::replace_outdated);

  pod["spec"]["nodeSelector"][keys::placement_policy] = "mine";
  pool = parse_cloud_pool(design_of(pod).node_pool);
  CHECK(action_for(&pool, design_of(tpu_pod("tpu7x", "2x4x4")), false, false) ==
        Action::replace_outdated);
}

TEST_CASE("node pools: a job's state decides whether it gets a pool, and whether its pool goes") {
  struct Case {
    const char* name;
    void (*change)(S);
    bool gets_pool;
    std::string why_deleted;
  };
  static constexpr auto make_plain = [](S s) {
    s.job.value().job_set.clear();
    s.pool.labels.erase(keys::owner_job_set);
  };
  const std::string gone = "JobSet team/train is gone, or no longer has its Job";
  const std::vector<Case> table{
      {"both run", [](S) {}, true, ""},
      {"the JobSet's Job has failed", [](S s) { s.job.value().ended = true; }, false, ""},
      {"the JobSet's Job is restarting", [](S s) { s.job.reset(); }, false, ""},
      {"the pod is of an earlier Job", [](S s) { s.job.value().uid = "later"; }, false, ""},
      {"the JobSet is being deleted", [](S s) { s.job_set.value().deleting = true; }, false, ""},
      {"the JobSet has ended", [](S s) { s.job_set.value().ended = true; }, false,
       "JobSet team/train has ended"},
      {"the JobSet is gone", [](S s) { s.job_set.reset(); }, false, gone},
      {"the JobSet came back smaller", [](S s) { s.job_set.value().replicas["train-w"] = 0; },
       false, gone},
      {"the JobSet came back with other Jobs",
       [](S s) {
         s.job_set.value().replicas = {{"train-x", 1}};
       },
       false, gone},
      {"a plain Job runs", make_plain, true, ""},
      {"a plain Job has ended",
       [](S s) {
         make_plain(s);
         s.job.value().ended = true;
       },
       false, "Job team/train-w-0 has ended"},
      {"a plain Job is gone",
       [](S s) {
         make_plain(s);
         s.job.reset();
       },
       false, "Job team/train-w-0 is gone"},
      {"the pool is not managed",
       [](S s) {
         s.job_set.reset();
         s.pool.labels.erase(keys::manager);
       },
       false, ""},
      {"the pool is of a namespace that is not served",
       [](S s) { s.pool.labels[keys::owner_namespace] = "other"; }, true, ""},
      {"the pool is stopping already",
       [](S s) {
         s.job_set.reset();
         s.pool.status = Status::stopping;
       },
       false, ""},
  };
  const NodePoolSettings settings{.namespaces = {"team"}, .deletion_delay = 0s};
  for (const auto& one : table) {
    INFO(one.name);
    Scene scene;
    one.change(scene);
    CHECK(live_workload(WaitingPod::read(tpu_pod()), scene.owners()).has_value() == one.gets_pool);
    PoolGc gc(settings);
    const auto due = gc.due({{"pool", scene.pool}}, scene.owners(), {});
    CHECK(due.pools.empty() == one.why_deleted.empty());
    if (!due.pools.empty()) CHECK(gc.confirm("pool", scene.owners(), {}) == one.why_deleted);
  }
}

TEST_CASE("node pools: the deletion delay") {
  const NodePoolSettings settings{.namespaces = {"team"}, .deletion_delay = 30s};
  PoolGc gc(settings);
  Scene scene;
  scene.job_set.value().ended = true;
  const auto due_at = [&](Duration now) {
    return gc.due({{"pool", scene.pool}}, scene.owners(), TimePoint(now));
  };
  const auto delay_ends = [&](Duration now) {
    return core::whole_seconds(due_at(now).next.time_since_epoch());
  };
  REQUIRE(delay_ends(100s) == 130);

  SECTION("it keeps the pool until it has passed") {
    CHECK(due_at(129s).pools.empty());
    CHECK(due_at(130s).pools.size() == 1);
  }
  SECTION("it goes on when the ended job is deleted") {
    scene.job_set.reset();
    CHECK(delay_ends(110s) == 130);
  }
  SECTION("it begins anew when the job runs again") {
    scene.job_set.value().ended = false;
    CHECK(due_at(110s).pools.empty());
    scene.job_set.value().ended = true;
    CHECK(delay_ends(120s) == 150);
  }
  SECTION("it begins anew when a later job of the same name has ended unseen") {
    scene.job_set.value().uid = "later";
    CHECK(delay_ends(120s) == 150);
  }
  SECTION("it begins anew when the API server contradicts the cache, or cannot be asked") {
    Scene fresh;
    CHECK(!gc.confirm("pool", fresh.owners(), TimePoint(130s)));
    CHECK(delay_ends(130s) == 160);
    fresh.lookups_fail = true;
    CHECK_THROWS(gc.confirm("pool", fresh.owners(), TimePoint(160s)));
    CHECK(delay_ends(160s) == 190);
  }
}

TEST_CASE("node pools: which pods keep a pool from being deleted") {
  const auto occupies = [](const char* patch, const char* own_job_uid = "") {
    return occupies_pool(patched(tpu_pod(), patch), "google.com/tpu", own_job_uid);
  };
  CHECK(occupies("{}"));
  CHECK(
      occupies(R"({"spec": {"containers": [], "resourceClaims": [{"resourceClaimName": "c"}]}})"));
  CHECK(occupies(R"({"spec": {"containers": []}, "status": {"extendedResourceClaimStatus": {}}})"));
  CHECK(!occupies(R"({"spec": {"containers": []}})"));
  CHECK(!occupies("{}", "1"));
  CHECK(!occupies(R"({"metadata": {"deletionTimestamp": "2024-01-01T00:00:00Z"}})"));
  CHECK(!occupies(
      R"({"metadata": {"ownerReferences": [{"kind": "DaemonSet", "uid": "3", "controller": true}]}})"));
}

}  // namespace
}  // namespace polydra::controller::pools
