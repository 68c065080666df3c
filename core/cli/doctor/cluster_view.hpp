// What the API server reports about this node and the agent's credentials. Gathering it takes only
// reads and dry runs.
#pragma once

#include "core/devices/publish/desired_slices.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

struct Permission {
  std::string verb;
  std::string resource;
  /// The optional feature that needs this permission; empty if the agent cannot work without it.
  std::string feature{};
};

struct PublishedSlice {
  std::string driver;
  Slice slice;
};

struct NodeStatus {
  /// Such as "containerd://1.7.24".
  std::string runtime{};
  /// The allocatable resources with an amount above 0.
  std::set<std::string> allocatable{};
  /// The allocatable resources with an amount of 0.
  std::set<std::string> zero_resources{};
};

struct TaintRuleInfo {
  std::string name;
  /// Such as "example.com/broken:NoExecute".
  std::string taint{};
  // Each matches any device when it is empty.
  std::string driver{};
  std::string pool{};
  std::string device{};
  /// It also selects by a class or by CEL, which only the kubectl plugin evaluates.
  bool has_selectors = false;
};

struct ClusterView {
  enum class Contact { not_needed, no_credentials, unreadable_credentials, no_answer, answered };
  Contact contact = Contact::not_needed;
  /// Why the API server could not be contacted.
  std::string failure{};
  std::string server{};
  std::string user{};
  std::optional<NodeStatus> node{};
  /// This node's slices, of all drivers.
  std::optional<std::vector<PublishedSlice>> slices{};
  std::optional<Features> features{};
  std::optional<KubernetesVersion> version{};
  /// Every DeviceClass's extendedResourceName; nothing if they cannot be listed.
  std::optional<std::set<std::string>> class_resources{};
  /// Nothing if they cannot be listed.
  std::optional<std::vector<TaintRuleInfo>> taint_rules{};
  /// The errors of requests that the agent also makes.
  std::vector<std::string> failed_requests{};
  std::vector<Permission> denied{};
  /// Why the access reviews failed, if they did.
  std::string review_failure{};
};

ClusterView read_cluster(const Config& config, const NodeReport& report);

}  // namespace polydra::core
