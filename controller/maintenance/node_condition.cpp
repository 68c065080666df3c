#include "controller/maintenance/node_condition.hpp"

#include "controller/maintenance/jobs.hpp"
#include "controller/maintenance/permissions.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller::maintenance {
namespace {

constexpr const char* condition_type = "AcceleratorsUnhealthy";
constexpr std::size_t most_named_devices = 32;
constexpr std::size_t conditions_at_once = 4;
constexpr auto permission_check_interval = 1min;

struct ConditionedNode {
  ResourceVersion version;
  std::optional<AcceleratorCondition> condition{};

  static Watched watched() {
    return {resources::nodes.with(
        "status{conditions[type=AcceleratorsUnhealthy]{type status reason message}}")};
  }
  static std::optional<ConditionedNode> parse(const Json& object) {
    ConditionedNode node{parse_meta(object).version};
    if (const auto& json = condition_of(object, condition_type); json.is_object()) {
      node.condition = AcceleratorCondition{text_of(json, "status"), text_of(json, "reason"),
                                            text_of(json, "message")};
    }
    return node;
  }
  bool operator==(const ConditionedNode&) const = default;
};

/// A partition or a tray counts only if none of its chips explains it.
bool has_own_fault(const DeviceState& state, const Pool& pool) {
  return is_unhealthy(state) && std::ranges::none_of(state.chips, [&](const std::string& name) {
           const auto* chip = pool.find(name);
           return chip != nullptr && is_unhealthy(*chip);
         });
}

Json condition_patch(const ConditionedNode& node,
                     const std::optional<AcceleratorCondition>& wanted) {
  Json entry{{"type", condition_type}};
  if (wanted) {
    const auto now = core::format_timestamp(wall_time());
    entry.update({{"status", wanted->status},
                  {"reason", wanted->reason},
                  {"message", wanted->message},
                  {"lastHeartbeatTime", now}});
    if (!node.condition || node.condition->status != wanted->status)
      entry["lastTransitionTime"] = now;
  } else {
    entry["$patch"] = "delete";
  }
  // The precondition keeps a cache that lags from repeating a write.
  return {{"metadata", {{"resourceVersion", node.version.text}}},
          {"status", {{"conditions", Json::array({entry})}}}};
}

std::vector<std::string> missing_condition_permissions(Api& api, const std::stop_token& stop = {}) {
  const std::string dra(resources::dra);
  return missing_permissions(api,
                             {{"list", "", "nodes"},
                              {"watch", "", "nodes"},
                              {"patch", "", "nodes/status"},
                              {"list", dra, "resourceslices"},
                              {"watch", dra, "resourceslices"}},
                             stop);
}

class ConditionKeeper {
 public:
  /// `on_denied` is called when a write shows that the permission has been taken away.
  ConditionKeeper(const Context& context, std::function<void()> on_denied)
      : context_(context), on_denied_(std::move(on_denied)) {
    loop_.start([this](const std::stop_token& stop) { pass(stop); });
  }
  ~ConditionKeeper() { loop_.stop(); }

 private:
  void pass(const std::stop_token& stop) {
    auto pools = pools_by_node(slices_.all());
    std::vector<std::pair<std::string, Json>> patches;
    for (const auto& [name, node] : nodes_.all()) {
      const auto& own = pools[name];
      if (!std::ranges::all_of(own, &Pool::is_whole)) continue;
      if (const auto wanted = condition_for(own); wanted != node->condition)
        patches.emplace_back(name, condition_patch(*node, wanted));
    }
    in_parallel(patches, conditions_at_once, stop, [&](const auto& patch) {
      loop_.attempt(patch.first, [&] { write(patch.first, patch.second); });
    });
  }

  void write(const std::string& node_name, const Json& patch) {
    try {
      context_.api.patch(resources::nodes.with(resources::identity), {"", node_name}, patch,
                         Patch::strategic, "status");
    } catch (const ApiError& error) {
      if (error.is_missing_object()) return;
      // An admission policy refuses with the same status, and that is a failure to report.
      if (error.status() != 403 || missing_condition_permissions(context_.api).empty()) throw;
      on_denied_();
      loop_.again_at(after(permission_check_interval));
    }
  }

  const Context& context_;
  const std::function<void()> on_denied_;
  Reconciler loop_{context_, "node_condition"};
  const Cache<ConditionedNode>& nodes_ = loop_.follow<ConditionedNode>();
  const Cache<SliceStates>& slices_ = loop_.follow<SliceStates>();
};

/// The job is on by default, also under roles that were written before it existed. So it starts no
/// watch until it has its permissions, and stops when it loses them.
class ConditionJob {
 public:
  explicit ConditionJob(const Context& context) : context_(context) {
    worker_.start("checking the permissions of node_condition",
                  [this](const std::stop_token& stop) { return step(stop); });
  }
  ~ConditionJob() { worker_.stop(); }

 private:
  TimePoint step(const std::stop_token& stop) {
    const auto missing = missing_condition_permissions(context_.api, stop);
    if (missing.empty()) {
      warning_.clear();
      if (!keeper_) keeper_.emplace(context_, [this] { worker_.wake(); });
      return never;
    }
    keeper_.reset();
    warning_.update(fmt::format(
        "node_condition: no RBAC permission to {}, so nodes get no condition {}. Grant that, or "
        "set node_condition.enabled=false",
        join(missing), condition_type));
    return after(permission_check_interval);
  }

  const Context& context_;
  log::WarningDeduper warning_;
  core::Worker worker_;
  std::optional<ConditionKeeper> keeper_;
};

}  // namespace

std::optional<AcceleratorCondition> condition_for(const Pools& pools) {
  if (std::ranges::none_of(pools, &Pool::has_states)) return std::nullopt;
  std::vector<std::string> entries;
  bool all_are_set_aside = true;
  for (const auto& pool : pools) {
    for (const auto& state : pool.states) {
      if (!has_own_fault(state, pool)) continue;
      // The reason is left out, since one with a reading in it would cause a write each minute.
      const auto* standing = state.excluded ? "excluded" : "not cordoned";
      entries.push_back(
          fmt::format("{}/{} ({})", pool.driver, state.name, state.cordon ? "cordoned" : standing));
      all_are_set_aside &= state.cordon || state.excluded;
    }
  }
  if (entries.empty()) return {{"False", "NoUnhealthyDevices", "No accelerator is unhealthy"}};
  if (const auto count = entries.size(); count > most_named_devices) {
    entries.resize(most_named_devices);
    entries.push_back(fmt::format("and {} more", count - most_named_devices));
  }
  return {{"True", all_are_set_aside ? "UnhealthyDevicesCordoned" : "UnhealthyDevices",
           "Unhealthy: " + join(entries)}};
}

std::shared_ptr<void> start_node_conditions(const Context& context) {
  return std::make_shared<ConditionJob>(context);
}

}  // namespace polydra::controller::maintenance
