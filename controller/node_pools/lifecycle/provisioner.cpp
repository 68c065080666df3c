#include "controller/node_pools/lifecycle/provisioner.hpp"

#include "controller/node_pools/cloud/dry_run.hpp"
#include "controller/node_pools/cloud/gke.hpp"
#include "controller/node_pools/lifecycle/changes.hpp"
#include "controller/node_pools/lifecycle/demands.hpp"
#include "controller/node_pools/lifecycle/endings.hpp"
#include "controller/node_pools/lifecycle/fit.hpp"
#include "controller/node_pools/lifecycle/occupants.hpp"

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
  return make_gke(settings, context.metrics, [&context] { context.api.confirm_lead(); });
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
    std::optional<Demand> demand{};
    std::string why{};
  };

  struct Plan {
    std::vector<Step> steps{};
    Waits waits{};
    /// Those that an older pod has taken.
    std::set<std::string> names{};

    [[nodiscard]] std::int64_t count(Kind kind) const {
      return std::count_if(steps.begin(), steps.end(),
                           [&](const Step& step) { return step.kind == kind; });
    }
  };

  void pass(const std::stop_token& stop) {
    changes_.follow_up(stop);
    const bool fresh = cloud_.refresh(false, stop);
    auto plan = make_plan();
    // Nothing is made or deleted on the word of an old list.
    if (!plan.steps.empty() && !fresh) {
      cloud_.refresh(true, stop);
      plan = make_plan();
    }
    for (const auto& step : plan.steps) {
      if (!cloud_.is_sure() || stop.stop_requested()) break;
      take(step, stop);
      if (!cloud_.is_changing(step.pool)) reconciler_.wake();
    }
    publish(plan.waits);
    reconciler_.again_at(cloud_.due());
  }

  Plan make_plan() {
    Plan plan;
    for (const auto& pool : endings_.due(cloud_.pools())) {
      if (cloud_.is_sure() && may_start(plan, pool, Kind::deletion))
        plan.steps.push_back({Kind::deletion, pool});
    }
    for (const auto& demand : demands_.gather(cloud_.zone(), plan.waits))
      ++plan.waits[cloud_.is_sure() ? plan_for(demand, plan) : "cloud"];
    return plan;
  }

  /// Returns what the pod waits for.
  const char* plan_for(const Demand& demand, Plan& plan) {
    const auto& name = demand.design->name;
    const auto* pool = cloud_.find(name);
    const auto fit = pool == nullptr
                         ? Fit::suitable
                         : fit_of(*pool, *demand.design, changes_.has_creation_failed(name));
    if (fit == Fit::foreign || !plan.names.insert(name).second) {
      refuse(demand,
             fmt::format("the name {} is taken by a pool that is not this job's; rename the job",
                         name));
      return "name_taken";
    }
    if (cloud_.is_changing(name)) changes_.claim(name, demand.pod->meta);
    if (cloud_.is_changing(name) || fit == Fit::stopping) return "operation";
    if (pool != nullptr && fit == Fit::suitable) return "nodes";
    if (fit == Fit::broken) changes_.notice_broken(*pool, demand.pod->meta);
    if (is_held(name, Kind::creation)) return "retry";
    if (pool != nullptr) {
      const auto* why =
          fit == Fit::broken ? "GKE reports an error in it" : "the pod now asks for other nodes";
      if (may_start(plan, name, Kind::deletion))
        plan.steps.push_back({Kind::deletion, name, demand, why});
      return "operation";
    }
    if (cloud_.managed_count() + plan.count(Kind::creation) >= settings_.max_pools) {
      refuse(demand, fmt::format("node_pools.max_pools is {}, so it waits for a pool to go",
                                 settings_.max_pools));
      return "max_pools";
    }
    if (may_start(plan, name, Kind::creation)) plan.steps.push_back({Kind::creation, name, demand});
    return "operation";
  }

  void refuse(const Demand& demand, const std::string& why) {
    reporter_.refused(demand.pod->meta, why);
  }

  bool is_held(const std::string& pool, Kind kind) {
    const auto until = changes_.held_until(pool, kind);
    if (Clock::now() >= until) return false;
    reconciler_.again_at(until);
    return true;
  }

  bool may_start(const Plan& plan, const std::string& pool, Kind kind) {
    return !cloud_.is_changing(pool) && !is_held(pool, kind) &&
           cloud_.running(kind) + plan.count(kind) < settings_.concurrency;
  }

  void take(const Step& step, const std::stop_token& stop) {
    try {
      step.demand ? serve(step, *step.demand, stop) : retire(step.pool, stop);
    } catch (const Error& error) {
      changes_.put_off(step.pool);
      if (stop.stop_requested()) return;
      log::warn("node_pools: will not {} the pool {} for now, since a lookup failed: {}",
                name_of(step.kind), step.pool, error.what());
    }
  }

  void serve(const Step& step, const Demand& demand, const std::stop_token& stop) {
    if (!demands_.still_stands(demand)) return changes_.put_off(step.pool);
    const Subject pod{resources::pods, demand.pod->meta};
    const auto& design = *demand.design;
    if (step.kind == Kind::deletion) {
      if (is_in_use(step.pool, pod, demand.pod->meta.controller()->uid)) return;
      changes_.remove(
          step.pool, pod,
          fmt::format("Deleting the node pool {} to make it anew, since {}", step.pool, step.why),
          stop);
      return;
    }
    for (const auto& note : design.notes) reporter_.doubt(pod, note);
    changes_.create(step.pool, design.node_pool, pod,
                    fmt::format("Creating the node pool {}, of {} x {}, for {}", step.pool,
                                design.machines.count, design.machines.type, design.owner.text()),
                    stop);
  }

  void retire(const std::string& pool, const std::stop_token& stop) {
    const auto subject = reporter_.subject_for(pool);
    const auto why = endings_.confirm(pool);
    if (!why) return changes_.put_off(pool);
    if (is_in_use(pool, subject, "")) return;
    changes_.remove(pool, subject, fmt::format("Deleting the node pool {}, since {}", pool, *why),
                    stop);
  }

  // A job that finds an idle pool of its shape runs there, and never asks for one of its own.
  bool is_in_use(const std::string& pool, const Subject& subject, const std::string& own_job_uid) {
    const auto occupant =
        find_occupant(context_.api, pool, settings_.extended_resource, own_job_uid);
    if (!occupant) return false;
    reporter_.in_use(subject, pool, *occupant);
    changes_.put_off(pool);
    return true;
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
  CloudView cloud_{make_provider(settings_, context_), settings_};
  Changes changes_{cloud_, reporter_, settings_};
  Demands demands_{context_, reconciler_, reporter_, settings_};
  Endings endings_{context_, reconciler_, settings_};
};

}  // namespace
}  // namespace polydra::controller::pools

namespace polydra::controller {

std::shared_ptr<void> start_node_pools(const NodePoolSettings& settings, const Context& context) {
  return std::make_shared<pools::Provisioner>(settings, context);
}

}  // namespace polydra::controller
