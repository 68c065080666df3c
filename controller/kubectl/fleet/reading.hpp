// Lists a cluster's objects. Parsing takes most of the time, so each list keeps few fields.
#pragma once

#include <future>

#include "controller/kubectl/fleet/nodes.hpp"
#include "controller/kubectl/fleet/rules.hpp"
#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl::fleet {

/// Nothing if RBAC forbids what `read` does.
template <class Read>
auto if_allowed(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    return std::nullopt;
  }
}

/// Starts if_allowed on a thread of its own. The future waits for it when it is destroyed.
template <class Read>
auto read_meanwhile(Read read) {
  return std::async(std::launch::async, [read] { return if_allowed(read); });
}

/// What is read of each device, beside its name and its taints.
class DeviceFields {
 public:
  static DeviceFields all();

  void add(const std::vector<cel::Selector>& selectors);
  void add(const Rules& rules, const std::optional<Classes>& classes);
  /// The name has a domain.
  void add_attribute(const std::string& name);
  /// Capacities and counters, which say whether a device can be allocated.
  void add_amounts() { capacities_ = counters_ = true; }

  /// As core::Fields::parse reads them.
  [[nodiscard]] std::string text() const;

 private:
  std::set<std::string> attributes_{shared_device_attribute, replica_attribute};
  bool all_attributes_ = false;
  bool capacities_ = false;
  bool counters_ = false;
};

// Each of these is empty if the cluster does not serve the kind.
Rules read_rules(Session& session);
Classes read_classes(Session& session);
std::vector<Pool> read_slices(Session& session, const std::string& query,
                              const DeviceFields& fields, States states = States::all);

struct Allocations {
  std::vector<Allocation> found{};
  /// Why some or all are missing; empty if none is.
  std::string gap{};
};

/// Of all namespaces, or else of the session's, if those may be seen.
Allocations read_allocations(Session& session);

/// Either argument may be empty. One node can be read without the permission to list them.
Nodes read_nodes(Session& session, const std::string& name, const std::string& label_selector = "");

/// On one node, or on all if none is named.
LimitUsers read_limit_users(Session& session, const std::string& node);

}  // namespace polydra::controller::kubectl::fleet
