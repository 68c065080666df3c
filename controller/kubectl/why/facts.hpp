// What `kubectl polydra why` has read, and what it concludes. Every decision is a function of
// Facts.
#pragma once

#include "controller/kubectl/fleet/nodes.hpp"
#include "controller/kubectl/fleet/phrases.hpp"
#include "controller/kubectl/fleet/rules.hpp"

namespace polydra::controller::kubectl::why {

using fleet::add_once;
using fleet::Amount;
using fleet::Amounts;
using fleet::counted;
using fleet::entry_of;
using fleet::Offer;
using fleet::Pool;
using fleet::some_of;

struct Event {
  /// Of the object that it is about.
  std::string kind{};
  std::string name{};
  std::string reason{};
  std::string message{};
  /// When it last happened.
  std::time_t time = 0;

  static Event parse(const Json& object);
};

/// An optional is empty if the user may not read that, or if nothing needs it.
// NOLINTNEXTLINE(bugprone-exception-escape): it takes a null Json for one that may throw.
struct Facts {
  /// What the user has named.
  ObjectName name{};
  /// Null if there is none.
  Json pod{};
  /// The Job or the like that has the name, if no pod has it. `pod` is then one of its pods.
  Json workload{};
  /// How many of the workload's pods have not ended.
  std::size_t active_pods = 0;
  /// The pod's.
  std::vector<Event> events{};
  /// The namespace's with the reason FailedCreate, if no pod has the name.
  std::vector<Event> failed_creates{};
  /// By name. One that does not exist is null, and one that may not be read has no entry.
  std::map<std::string, Json> claims{};
  std::map<std::string, Json> templates{};
  std::vector<Json> quotas{};
  /// 34 for Kubernetes 1.34; 0 if it is not known.
  int release = 0;

  std::optional<fleet::Classes> classes{};
  /// They have only the attributes that something reads, and may lack the states of sound devices.
  std::optional<std::vector<Pool>> pools{};
  /// A few slices of each driver, with all attributes.
  std::vector<Pool> samples{};
  bool knows_all_claims = true;
  /// Those of the pod's namespace, if there are no pools to show them in.
  std::vector<fleet::Allocation> own_allocations{};
  std::optional<fleet::Nodes> nodes{};
  std::optional<fleet::LimitUsers> limit_users{};
  /// As NAMESPACE/NAME, the pods that have a node but no sandbox yet.
  std::set<std::string> unstarted_pods{};
  /// Why the agent on the pod's node is not running, if it has a pod that is not.
  std::string agent_problem{};

  /// Null if there is none, or if classes may not be read.
  [[nodiscard]] const fleet::DeviceClass* find_class(const std::string& class_name) const {
    return classes ? entry_of(*classes, class_name) : nullptr;
  }
  /// Empty if there is no pod, or if it has none.
  [[nodiscard]] std::string node_name() const { return text_of(member(pod, "spec"), "nodeName"); }
};

struct Finding {
  /// A word for scripts, of those in docs/fleet.md.
  std::string cause;
  std::string summary;
  std::vector<std::string> details{};
  std::string fix{};
  /// It keeps the pod from running, as opposed to being worth knowing.
  bool blocks = true;
};

using Findings = std::vector<Finding>;

void append(Findings& findings, Findings more);

/// Null if there is none with that reason.
const Event* latest(const std::vector<Event>& events, std::string_view reason);

/// Someone else's message, in quotation marks and at more length than `quote` allows.
std::string citation(const std::string& message);

}  // namespace polydra::controller::kubectl::why
