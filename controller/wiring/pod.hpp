// What wiring reads of a pod.
#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller::wiring {

struct ClaimUse {
  std::string name;
  /// Empty for all of the claim's requests.
  std::string request;
};

struct Container {
  enum class Role { main, sidecar, init };

  std::string name{};
  Role role = Role::main;
  /// A JSON pointer into the pod.
  std::string path{};
  Json::array_t env{};
  /// One for each entry of envFrom.
  std::vector<std::string> env_from_prefixes{};
  /// Its limits, or else its requests, of those resources that are whole numbers.
  std::map<std::string, std::int64_t> amounts{};
  std::vector<ClaimUse> claims{};
};

struct ClaimSource {
  std::string name;
  bool is_template = false;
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
  std::map<std::string, ClaimSource> claims{};
  /// The main ones first.
  std::vector<Container> containers{};
};

Pod parse_pod(const Json& object);

}  // namespace polydra::controller::wiring
