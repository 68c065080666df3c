// What one source says about this host's TPU, before anything is checked.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace polydra::tpu {

/// Empty means not said.
struct Facts {
  std::string accelerator;
  std::string chip_count;
  std::string topology;
  std::string ici_resiliency;
  std::string slice_cores;  ///< The 16 of "v6e-16".
  std::string worker_id;
  std::string worker_hostnames;

  bool operator==(const Facts&) const = default;
};

struct Source {
  std::string name;
  std::optional<Facts> facts;  ///< Nothing while it has not answered, unlike having nothing to say.
};

using KeyValues = std::map<std::string, std::string>;

/// Lines of KEY: 'value'. Whatever is not such a line is skipped.
KeyValues parse_tpu_env(std::string_view text);

/// "key=value,key=value"
KeyValues parse_kube_labels(std::string_view text);

/// The addresses in worker-network-endpoints, joined by commas; empty if any entry lacks one.
std::string parse_worker_endpoints(std::string_view text);

Facts facts_from_tpu_env(const KeyValues& values);
Facts facts_from_labels(const KeyValues& labels);

}  // namespace polydra::tpu
