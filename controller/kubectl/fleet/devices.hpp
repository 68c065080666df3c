// The rows of `kubectl polydra devices`, from whatever could be learnt of each node.
#pragma once

#include "controller/kubectl/agents.hpp"
#include "controller/kubectl/fleet/nodes.hpp"
#include "controller/kubectl/fleet/pools.hpp"
#include "core/kube/maintenance.hpp"

namespace polydra::controller::kubectl::fleet {

struct Holder {
  std::string namespace_name{};
  /// Empty for a claim that no pod uses.
  std::string pod{};
  std::string claim{};
  /// The partition or tray through which it holds a chip.
  std::string via{};
  bool admin = false;
  bool operator==(const Holder&) const = default;
};

/// Where a device's state comes from, the most exact first.
enum class Source {
  annotation,
  agent,
  /// The taints in an older agent's slice.
  taints,
  /// A Node's count of an extended resource, which stands for all of those devices.
  node,
};

struct Device : core::DeviceState {
  std::string node{};
  std::string driver{};
  Source source = Source::annotation;
  std::vector<Holder> holders{};
  std::vector<Taint> taints{};
  /// Why its state may be out of date; empty if nothing suggests that.
  std::string stale{};
  /// Those on its Node that its state does not show.
  std::vector<core::MaintenanceRequest> requests{};
};

/// From the output of `polydra devices -o json` of any release. Throws if it is something else.
std::vector<Device> parse_agent_devices(const std::string& output);

struct AgentAnswer {
  std::vector<Device> devices{};
  /// Why there is no answer; empty if there is one.
  std::string problem{};
};

/// Each map is by node.
struct Survey {
  /// The only node that is wanted, if any.
  std::string named_node{};
  /// Only Polydra's.
  std::vector<Pool> pools{};
  bool knows_all_claims = true;
  Nodes nodes{};
  std::map<std::string, AgentPod> agents{};
  std::map<std::string, AgentAnswer> answers{};
  LimitUsers limit_users{};
};

/// Whether an agent in device-plugin mode is known to offer an extended resource of this name.
bool is_accelerator(const std::string& resource);

/// The agents that know more than the API does, and have not been asked yet. Of the nodes that
/// have the same unknown extended resources, one is asked first, and the rest only if it has
/// devices.
std::vector<AgentPod> agents_to_ask(const Survey& survey);

/// The nodes of which nothing is known but a count of accelerators.
std::vector<std::string> counted_nodes(const Survey& survey);

struct DeviceList {
  /// By node, driver and name.
  std::vector<Device> devices{};
  std::vector<std::string> notes{};
};

DeviceList list_devices(const Survey& survey);

/// "cordon requested by ana at 2026-03-02T10:00:00Z"
std::string request_text(const core::MaintenanceRequest& request);

}  // namespace polydra::controller::kubectl::fleet
