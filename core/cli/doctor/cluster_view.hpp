// What the API server says of this node and of our credentials. Asked by reads and dry runs only.
#pragma once

#include "core/devices/publish/desired_slices.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

struct Permission {
  std::string verb;
  std::string resource;
  /// What is lost without it; empty if the agent cannot work at all.
  std::string needed_for{};
};

struct PublishedSlice {
  std::string driver;
  Slice slice;
};

struct NodeStatus {
  /// Such as "containerd://1.7.24".
  std::string runtime{};
  /// The resources of which it offers any.
  std::set<std::string> allocatable{};
  /// Those that it lists with an amount of 0.
  std::set<std::string> exhausted{};
};

struct ClusterView {
  /// How far the questions got.
  enum class Reach { not_needed, no_credentials, unreadable_credentials, no_answer, answered };
  Reach reach = Reach::not_needed;
  /// Why they got no further.
  std::string failure{};
  std::string server{};
  std::string user{};
  std::optional<NodeStatus> node{};
  /// Of every driver on this node.
  std::optional<std::vector<PublishedSlice>> slices{};
  std::optional<Features> features{};
  std::optional<KubernetesVersion> version{};
  /// Every DeviceClass's extendedResourceName; nothing if they cannot be listed.
  std::optional<std::set<std::string>> class_resources{};
  /// Requests that the agent makes too, and that failed.
  std::vector<std::string> refusals{};
  std::vector<Permission> denied{};
  /// Why permissions could not be asked about.
  std::string review_failure{};
};

ClusterView view_cluster(const Config& config, const NodeReport& report);

}  // namespace polydra::core
