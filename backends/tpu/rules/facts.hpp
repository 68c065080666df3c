// What one source says about this host's TPU, before anything is checked.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace polydra::tpu {

/// The topology mode of a GKE node whose slice is formed for each workload.
constexpr const char* provision_only = "PROVISION_ONLY";
constexpr const char* settings_source = "the tpu backend's settings";

/// A member is empty if the source does not give it.
struct Facts {
  std::string accelerator;
  std::string chip_count;
  std::string topology;
  std::string ici_resiliency;
  std::string slice_cores;  ///< The 16 of "v6e-16".
  std::string worker_id;
  std::string worker_hostnames;
  std::string topology_mode;

  bool operator==(const Facts&) const = default;
};

struct Source {
  std::string name;  ///< How messages refer to the source.
  /// Unset until the source has answered, which differs from an answer without facts.
  std::optional<Facts> facts;
  std::string stored_key;  ///< For a remote source, the key of its last answer in host.json.
};

using KeyValues = std::map<std::string, std::string>;

/// Parses lines of KEY: 'value'. Whatever is not such a line is skipped.
KeyValues parse_tpu_env(std::string_view text);

/// Parses "key=value,key=value".
KeyValues parse_kube_labels(std::string_view text);

/// The hosts in worker-network-endpoints, joined by commas; empty if any entry lacks one.
std::string parse_worker_endpoints(std::string_view text);

Facts facts_from_tpu_env(const KeyValues& values);
Facts facts_from_labels(const KeyValues& labels);

}  // namespace polydra::tpu
