#include "controller/node_pools/lifecycle/provisioner.hpp"

#include "controller/node_pools/cloud/provider.hpp"
#include "controller/node_pools/design/keys.hpp"
#include "controller/node_pools/lifecycle/pool_requests.hpp"

namespace polydra::controller::pools {
namespace {

constexpr Metric pools_gauge{"node_pools", "Pools with the provisioner's label, by status."};
constexpr Metric waits_gauge{"node_pool_waiting_pods",
                             "Unschedulable leader pods, by what they wait for."};
constexpr Metric running_gauge{"node_pool_operations_running",
                               "Operations that are being followed."};
constexpr Metric cloud_gauge{"node_pool_cloud_up", "1 if the last list of the pools succeeded."};

std::unique_ptr<Provider> make_provider(const NodePoolSettings& settings, const Context& context) {
  if (settings.provider == NodePoolSettings::Provider::dry_run) return make_dry_run(settings);
  return make_gke(settings, context.metrics, [&context] { context.api.require_leadership(); });
}

template <class State>
auto find_in_cache(Reconciler& reconciler) {
  return [&cache = reconciler.follow<State>()](const ObjectName& name) {
    return cache.find(name.key());
  };
}

// Unlike the cache, this throws where the cluster does not serve JobSets.
template <class State>
auto find_at_server(Api& api) {
  return [&api](const ObjectName& name) {
    const auto object = api.find(State::watched().resource, name);
    return object ? std::make_shared<const State>(State::parse(*object).value()) : nullptr;
  };
}

class Provisioner {
 public:
  Provisioner(NodePoolSettings settings, const Context& context)
      : settings_(std::move(settings)), context_(context) {
    reconciler_.start([this](const std::stop_token& stop) { pass(stop); });
  }
  ~Provisioner() { reconciler_.stop(); }

 private:
  using Kind = Operation::Kind;

  struct Step {
    Kind kind;
    std::string pool;
    /// Nothing for the deletion of a pool whose job has ended.
    std::optional<PoolRequest> request{};
    std::string why{};
  };

  struct Plan {
    std::vector<Step> steps{};
    Waits waits{};
    /// The pool names that an older pod has taken.
    std::set<std::string> names{};

    [[nodiscard]] std::int64_t count(Kind kind) const {
      return std::ranges::count_if(steps, [&](const Step& step) { return step.kind == kind; });
    }
  };

  void pass(const std::stop_token& stop) {
    operations_.report_finished(stop);
    const bool fresh = cloud_.refresh(false, stop);
    auto plan = make_plan();
    // Pools are created and deleted only after a fresh list.
    if (!plan.steps.empty() && !fresh) {
      cloud_.refresh(true, stop);
      plan = make_plan();
    }
    for (const auto& step : plan.steps) {
      if (!cloud_.is_fresh() || stop.stop_requested()) break;
      take(step, stop);
      if (!cloud_.is_changing(step.pool)) reconciler_.wake();
    }
    publish(plan.waits);
    reconciler_.again_at(cloud_.due());
  }

  Plan make_plan() {
    Plan plan;
    const auto due = gc_.due(cloud_.pools(), cached_owners_, Clock::now());
    reconciler_.again_at(due.next);
    for (const auto& pool : due.pools) {
      if (cloud_.is_fresh() && may_start(plan, pool, Kind::deletion))
        plan.steps.push_back({Kind::deletion, pool});
    }
    for (const auto& request : requests_.gather(cloud_.zone(), plan.waits))
      ++plan.waits[cloud_.is_fresh() ? plan_for(request, plan) : "cloud"];
    return plan;
  }

  /// Returns what the pod waits for.
  const char* plan_for(const PoolRequest& request, Plan& plan) {
    const auto& name = request.design->name;
    const auto* pool = cloud_.find(name);
    const auto action = action_for(pool, *request.design, cloud_.is_changing(name),
                                   operations_.has_creation_failed(name));
    if (action == Action::refuse || !plan.names.insert(name).second) {
      reporter_.refused(
          request.pod->meta,
          fmt::format("the name {} is taken by a pool that is not this job's; rename the job",
                      name));
      return "name_taken";
    }
    if (cloud_.is_changing(name)) operations_.report_to(name, request.pod->meta);
    if (action == Action::await_operation) return "operation";
    if (action == Action::await_nodes) return "nodes";
    if (action == Action::replace_broken) operations_.notice_broken(*pool, request.pod->meta);
    if (is_backing_off(name, Kind::creation)) return "retry";
    if (action != Action::create) {
      const auto* why = action == Action::replace_broken ? "GKE reports an error in it"
                                                         : "the pod now asks for other nodes";
      if (may_start(plan, name, Kind::deletion))
        plan.steps.push_back({Kind::deletion, name, request, why});
      return "operation";
    }
    if (cloud_.managed_count() + plan.count(Kind::creation) >= settings_.max_pools) {
      reporter_.refused(
          request.pod->meta,
          fmt::format("node_pools.max_pools is {}, so the pod waits until a pool is deleted",
                      settings_.max_pools));
      return "max_pools";
    }
    if (may_start(plan, name, Kind::creation))
      plan.steps.push_back({Kind::creation, name, request});
    return "operation";
  }

  bool is_backing_off(const std::string& pool, Kind kind) {
    const auto until = operations_.retry_at(pool, kind);
    if (Clock::now() >= until) return false;
    reconciler_.again_at(until);
    return true;
  }

  bool may_start(const Plan& plan, const std::string& pool, Kind kind) {
    return !cloud_.is_changing(pool) && !is_backing_off(pool, kind) &&
           cloud_.running(kind) + plan.count(kind) < settings_.concurrency;
  }

  void take(const Step& step, const std::stop_token& stop) {
    try {
      step.request ? serve(step, *step.request, stop) : delete_unused(step.pool, stop);
    } catch (const Error& error) {
      operations_.postpone(step.pool);
      if (stop.stop_requested()) return;
      log::warn("node_pools: will not {} the pool {} for now, since a lookup failed: {}",
                name_of(step.kind), step.pool, error.what());
    }
  }

  void serve(const Step& step, const PoolRequest& request, const std::stop_token& stop) {
    if (!requests_.is_still_pending(request)) return operations_.postpone(step.pool);
    const EventTarget pod{resources::pods, request.pod->meta};
    const auto& design = *request.design;
    if (step.kind == Kind::deletion) {
      if (is_in_use(step.pool, pod, request.pod->meta.controller()->uid)) return;
      const auto message =
          fmt::format("Deleting the node pool {} to recreate it, since {}", step.pool, step.why);
      return operations_.start({Kind::deletion, step.pool}, pod, message, stop);
    }
    for (const auto& note : design.notes) {
      reporter_.record(pod, Severity::warning, "NodePoolMayNotSuit",
                       "The job may not run on its node pool: " + note);
    }
    const auto message =
        fmt::format("Creating the node pool {}, of {} x {}, for {}", step.pool,
                    design.machines.count, design.machines.type, design.owner.text());
    operations_.start({Kind::creation, step.pool, design.node_pool}, pod, message, stop);
  }

  void delete_unused(const std::string& pool, const std::stop_token& stop) {
    const auto target = reporter_.target_for(pool);
    const auto why = gc_.confirm(pool, fresh_owners_, Clock::now());
    if (!why) return operations_.postpone(pool);
    if (is_in_use(pool, target, "")) return;
    operations_.start({Kind::deletion, pool}, target,
                      fmt::format("Deleting the node pool {}, since {}", pool, *why), stop);
  }

  // A job that finds an idle pool of its shape runs there, and never asks for one of its own.
  bool is_in_use(const std::string& pool, const EventTarget& target,
                 const std::string& own_job_uid) {
    const auto if_occupant = [&](const Json& pod) -> std::optional<std::string> {
      if (!occupies_pool(pod, settings_.extended_resource, own_job_uid)) return std::nullopt;
      return parse_meta(pod).key();
    };
    const auto of_the_pool = label_query(fmt::format("{}={}", keys::node_pool, pool));
    for (const auto& node : context_.api.list(resources::nodes, "", of_the_pool)) {
      const auto unfinished = field_query(
          "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + parse_meta(node).name);
      const auto pods =
          context_.api.list(WaitingPod::watched().resource, "", unfinished, if_occupant);
      if (pods.empty()) continue;
      reporter_.record(
          target, Severity::normal, "NodePoolInUse",
          fmt::format("The node pool {} is kept while the pod {} runs on it", pool, pods[0]));
      operations_.postpone(pool);
      return true;
    }
    return false;
  }

  void publish(const Waits& waits) {
    constexpr std::array statuses{"provisioning", "running", "stopping", "error"};
    std::map<TextMap, double> pools;
    for (const auto* status : statuses) pools[{{"status", status}}] = 0;
    for (const auto& [name, pool] : cloud_.pools()) {
      if (is_managed(pool.labels))
        ++pools[{{"status", statuses.at(static_cast<std::size_t>(pool.status))}}];
    }
    std::map<TextMap, double> waiting;
    for (const auto* reason : {"namespace", "no_live_job", "refused", "name_taken", "max_pools",
                               "cloud", "retry", "operation", "nodes"})
      waiting[{{"reason", reason}}] = waits.contains(reason) ? waits.at(reason) : 0;
    std::map<TextMap, double> running;
    for (const auto kind : {Kind::creation, Kind::deletion})
      running[{{"operation", name_of(kind)}}] = static_cast<double>(cloud_.running(kind));
    context_.metrics.set(pools_gauge, pools);
    context_.metrics.set(waits_gauge, waiting);
    context_.metrics.set(running_gauge, running);
    context_.metrics.set(cloud_gauge, {{TextMap(), cloud_.is_up() ? 1 : 0}});
  }

  const NodePoolSettings settings_;
  const Context& context_;
  Reconciler reconciler_{context_, "node_pools"};
  Reporter reporter_{context_, settings_};
  CloudCache cloud_{make_provider(settings_, context_), settings_};
  PoolOperations operations_{cloud_, reporter_, settings_};
  const OwnerLookup cached_owners_{find_in_cache<JobState>(reconciler_),
                                   find_in_cache<JobSetState>(reconciler_)};
  const OwnerLookup fresh_owners_{find_at_server<JobState>(context_.api),
                                  find_at_server<JobSetState>(context_.api)};
  PoolRequests requests_{context_, reconciler_, reporter_, cached_owners_, settings_};
  PoolGc gc_{settings_};
};

}  // namespace
}  // namespace polydra::controller::pools

namespace polydra::controller {

std::shared_ptr<void> start_node_pools(const NodePoolSettings& settings, const Context& context) {
  return std::make_shared<pools::Provisioner>(settings, context);
}

}  // namespace polydra::controller
