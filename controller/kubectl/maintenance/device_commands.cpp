#include "controller/kubectl/maintenance/device_commands.hpp"

#include "controller/kubectl/session.hpp"
#include "controller/maintenance/device_drain.hpp"
#include "core/base/terminal.hpp"

namespace polydra::controller::kubectl {
namespace {

using core::MaintenanceAction;
using core::MaintenanceAnswer;
using core::MaintenanceOutcome;
using maintenance::Holder;
using maintenance::NodePod;

// A pod that was deleted by force leaves the API before the kubelet has unprepared it. A device
// plugin learns of a pod's end only when the kubelet removes its directory, which is later still.
constexpr auto longest_release = 1min;

void say(const std::string& line) { core::show(core::printable(line, 4000) + "\n"); }

MaintenanceAnswer require_done(MaintenanceAnswer answer) {
  if (answer.outcome != MaintenanceOutcome::done) throw Error("{}", answer.message);
  return answer;
}

/// A driver without slices, as in device-plugin mode, has nothing to wait for.
void await_slices(Api& api, const MaintenanceOptions& options, const TimeLimit& limit,
                  const MaintenanceAnswer& answer, MaintenanceAction action) {
  const auto is_shown = [&] {
    const auto pools = maintenance::read_pools(api, options.node);
    const auto* pool = maintenance::find_pool(pools, answer.driver);
    if (pool == nullptr) return true;
    if (action == MaintenanceAction::cordon)
      return pool->shows_cordon(answer.device, answer.covers);
    return pool->is_known() && std::ranges::none_of(pool->states, [&](const auto& state) {
             return state.cordon && state.cordon->device == answer.device;
           });
  };
  for (core::Backoff poll(20ms, 1s); !is_shown();) {
    if (limit.pause(poll.next())) continue;
    throw Error(
        "the agent has stored the {} of {}, but the ResourceSlices of {} have not shown it {}, so "
        "the scheduler does not know of it; read the agent's log",
        to_string(action), answer.device, options.node, limit.text());
  }
}

void change_cordon(Api& api, const MaintenanceOptions& options, MaintenanceAction action) {
  const TimeLimit limit(options.timeout);
  const auto answer = require_done(AgentRequests(api, options, limit).ask(action));
  await_slices(api, options, limit, answer, action);
  say(answer.message);
}

std::vector<maintenance::Permission> drain_permissions(Api& api) {
  // Evictions may be allowed for each namespace, so a refusal is told for each pod instead.
  std::vector<maintenance::Permission> needed{{"list", "", "pods"}};
  if (!api.api_version(resources::claims)) return needed;
  for (const auto* verb : {"get", "list"})
    needed.push_back({verb, std::string(resources::dra), "resourceclaims"});
  return needed;
}

class DrainCommand {
 public:
  DrainCommand(Api& api, const MaintenanceOptions& options) : api_(api), options_(options) {}

  void run() {
    cordon();
    await_slices(api_, options_, limit_, answer_, MaintenanceAction::cordon);
    say(answer_.message);
    maintenance::DeviceDrain drain(
        api_, {options_.node, answer_.driver, answer_.covers},
        {options_.grace_seconds, [this](const NodePod& pod) { report_eviction(pod); }});
    // Only a fresh look that finds nothing ends the drain: the scheduler or the kubelet may have
    // given out a device just before it learnt of the cordon.
    for (core::Backoff again(100ms, 10s); add_holders(drain);) {
      await_departures(drain);
      if (answer_.pods.empty()) continue;
      if (!limit_.pause(again.next()))
        fail({{"the kubelet", "still lists " + join(answer_.pods) + " as holding it"}});
      cordon();
    }
    say(fmt::format("{} is drained, and stays cordoned until you run: {}", answer_.device,
                    options_.command("uncordon")));
  }

 private:
  // An answer has only names. The pods are listed before it, so that a name is never taken for a
  // later pod, which has got another device.
  void cordon() {
    uids_.clear();
    for (const auto& pod : maintenance::list_pods_on(api_, options_.node, [](const Json& object) {
           return std::optional(maintenance::parse_node_pod(object).meta);
         }))
      uids_[pod.key()] = pod.uid;
    answer_ = require_done(agent_.ask(MaintenanceAction::cordon, !answer_.device.empty()));
    for (const auto& [name, uid] : uids_) {
      if (std::ranges::count(answer_.pod_uids, uid) > 0 &&
          std::ranges::count(answer_.pods, name) == 0)
        answer_.pods.push_back(name);
    }
    if (!answer_.knows_holders)
      throw Error("{}. It cannot be drained until the agent can ask the kubelet", answer_.message);
  }

  /// Both kinds count in every mode, since claims may outlast a change of mode.
  bool add_holders(maintenance::DeviceDrain& drain) {
    for (const auto& pod : answer_.pods) {
      if (uids_.contains(pod)) drain.add_pod(uids_.at(pod));
    }
    const auto claims = maintenance::list_holding_claims(api_, drain.target());
    for (const auto& claim : claims) drain.add_claim(claim.name);
    return !claims.empty() || !answer_.pods.empty();
  }

  /// Once someone has returned the device to service, its pods are not this command's to evict.
  void require_cordon() {
    const auto pools = maintenance::read_pools(api_, options_.node);
    const auto* pool = maintenance::find_pool(pools, answer_.driver);
    if (pool != nullptr && pool->is_known() && !pool->shows_cordon(answer_.device, answer_.covers))
      throw Error("someone has uncordoned {}", answer_.device);
  }

  void await_departures(maintenance::DeviceDrain& drain) {
    for (core::Backoff poll(100ms, 2s);;) {
      if (caught_signal() != 0) fail({});
      require_cordon();
      const auto holders = drain.run_round();
      report(holders);
      if (holders.empty()) return;
      if (std::ranges::all_of(holders, &Holder::is_stuck) || !limit_.pause(poll.next()))
        fail(holders);
    }
  }

  void report_eviction(const NodePod& pod) {
    const auto name = "pod " + pod.meta.key();
    const bool is_lost = pod.controller_kind.empty() && !pod.finished;
    say(name + " is evicted" + (is_lost ? "; it has no controller, so it will not come back" : ""));
    reported_[name] = maintenance::terminating;
  }

  /// Prints only what has changed.
  void report(const std::vector<Holder>& holders) {
    auto before = std::exchange(reported_, {});
    for (const auto& holder : holders) {
      reported_[holder.name] = holder.state;
      if (value_of(before, holder.name) != holder.state) say(holder.text());
      before.erase(holder.name);
    }
    for (const auto& entry : before) say(entry.first + " has released the device");
  }

  [[noreturn]] void fail(const std::vector<Holder>& holders) const {
    std::string causes;
    for (const auto& holder : holders) causes += (causes.empty() ? ": " : "; ") + holder.text();
    throw Error("{} stays cordoned, but {}{}", answer_.device,
                limit_.is_over() ? "was not drained " + limit_.text() : "cannot be drained",
                causes);
  }

  Api& api_;
  const MaintenanceOptions& options_;
  const TimeLimit limit_{options_.timeout};
  AgentRequests agent_{api_, options_, limit_, drain_permissions(api_)};
  MaintenanceAnswer answer_;
  /// Of the node's pods, by NAMESPACE/NAME.
  TextMap uids_;
  /// The state that was last printed for each holder.
  TextMap reported_;
};

/// The device, its chips, and whatever lies on it. The slices do not say which partitions overlap.
std::optional<maintenance::DrainTarget> known_overlaps(const maintenance::Pools& pools,
                                                       const MaintenanceOptions& options) {
  for (const auto& pool : pools) {
    const auto name = core::between(options.device, pool.driver + "/", "").value_or(options.device);
    const auto* named = pool.find(name);
    if (named == nullptr) continue;
    maintenance::DrainTarget target{options.node, pool.driver, named->chips};
    for (const auto& state : pool.states) {
      if (state.name == name || std::ranges::count(state.chips, name) > 0)
        target.devices.push_back(state.name);
    }
    return target;
  }
  return std::nullopt;
}

/// Whether the API shows a pod that holds the device and is not on its way out.
bool has_lasting_holder(Api& api, const maintenance::Pools& pools,
                        const MaintenanceOptions& options) {
  const auto target = known_overlaps(pools, options);
  if (!target) return false;
  try {
    const auto claims = maintenance::list_holding_claims(api, *target);
    const auto if_lasting = [&](const Json& object) {
      const auto pod = maintenance::parse_node_pod(object);
      const bool holds =
          std::ranges::any_of(claims, [&](const auto& claim) { return claim.is_used_by(pod); });
      return holds && !pod.finished && !pod.meta.deleting ? std::optional(pod) : std::nullopt;
    };
    return !maintenance::list_pods_on(api, options.node, if_lasting).empty();
  } catch (const ApiError& error) {
    // A reset needs no permission to read pods or claims.
    if (error.status() != 403) throw;
    return false;
  }
}

}  // namespace

void cordon_device(Api& api, const MaintenanceOptions& options) {
  change_cordon(api, options, MaintenanceAction::cordon);
}

void uncordon_device(Api& api, const MaintenanceOptions& options) {
  change_cordon(api, options, MaintenanceAction::uncordon);
}

void drain_device(Api& api, const MaintenanceOptions& options) { DrainCommand(api, options).run(); }

void reset_device(Api& api, const MaintenanceOptions& options) {
  const TimeLimit limit(options.timeout);
  AgentRequests agent(api, options, limit);
  auto answer = agent.ask(MaintenanceAction::reset);
  const auto is_in_use = [&] { return answer.outcome == MaintenanceOutcome::in_use; };
  if (is_in_use() && !has_lasting_holder(api, agent.pools(), options)) {
    print_note(
        fmt::format("{}. Trying again for up to {} s, in case the node is still releasing it",
                    answer.message, core::whole_seconds(longest_release)));
    const auto give_up_at = after(longest_release);
    for (core::Backoff retry(500ms, 10s);
         is_in_use() && Clock::now() < give_up_at && limit.pause(retry.next()) && !limit.is_over();)
      answer = agent.ask(MaintenanceAction::reset);
  }
  say(require_done(answer).message);
}

}  // namespace polydra::controller::kubectl
