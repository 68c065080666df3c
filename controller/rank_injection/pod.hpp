// What the webhooks read of a pod.
#pragma once

#include "controller/runtime/lookup.hpp"

namespace polydra::controller::rank_injection {

/// Warnings for the pod's owner.
using Notes = std::vector<std::string>;

struct Container : core::ContainerDevices {
  Json::array_t env{};
  /// One for each entry of envFrom.
  std::vector<std::string> env_from_prefixes{};
};

struct Pod {
  Meta meta{};
  /// Its name, or the generateName that is all it has so far.
  std::string name{};
  std::string hostname{};
  std::string subdomain{};
  bool uses_cluster_dns = true;
  /// The labels that any node it runs on has, by its selector and affinity.
  TextMap node_labels{};
  /// By the name that containers know them by.
  std::map<std::string, core::PodClaim> claims{};
  /// The main containers come first.
  std::vector<Container> containers{};
};

Pod parse_pod(const Json& object);

}  // namespace polydra::controller::rank_injection
