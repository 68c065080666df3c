// Which variables a kind of job needs. The shipped ones are in profiles/.
#pragma once

#include "controller/objects/meta.hpp"
#include "core/base/files.hpp"

namespace polydra::controller::rank_injection {

/// On a pod, with a profile's name.
inline constexpr const char* profile_label = "polydra.dev/wiring";

/// What a profile can say about a container. docs/wiring.md defines each.
enum class Fact {
  rank,
  world_size,
  hosts,
  coordinator,
  slice,
  slices,
  slices_coordinator,
  first_host,
  slice_rank,
  slice_size,
  slice_hosts,
  slice_process,
  slice_addresses,
  port,
  host,
  job,
  namespace_name,
};

struct Placeholder {
  Fact fact{};
  std::optional<std::int64_t> port{};
};

/// Text in which ${fact} and ${fact:port} are replaced, and $${ stands for ${.
class ValueTemplate {
 public:
  /// Throws at an unknown fact, or a port that is missing, unwanted or out of range.
  explicit ValueTemplate(std::string_view text);

  [[nodiscard]] std::string filled(const std::function<std::string(Placeholder)>& value_of) const;

 private:
  /// Each with the text before it.
  std::vector<std::pair<std::string, Placeholder>> parts_;
  std::string tail_;
};

/// How the containers that are workers ask for their devices.
struct DeviceKind {
  std::string resource{};
  std::string driver{};
  /// Variables that the driver may set itself, over the pod's.
  std::vector<std::string> driver_sets{};
  /// Node labels with the slice's shape, such as 4x4.
  std::vector<std::string> topology_labels{};
  std::optional<std::int64_t> chips_per_host{};
  /// Those for which chips_per_host need not hold.
  std::vector<std::string> ambiguous_topologies{};
  /// The only node labels that `selects` looks at, if any are given.
  std::vector<std::string> model_labels{};
  /// A pod's annotation with a shape that wins over the node labels', and the claim parameter from
  /// which the driver takes that shape.
  std::string topology_annotation{};
  std::string topology_parameter{};
};

struct Rule {
  std::string name;
  ValueTemplate value;
  std::optional<bool> multislice{};
  /// The start of a value that the pod selects nodes or devices by. Empty for any pod.
  std::string selects{};
};

struct Profile {
  std::string name;
  std::optional<DeviceKind> devices{};
  /// For each variable, the first that applies counts.
  std::vector<Rule> rules{};
};

using Profiles = std::map<std::string, Profile>;

/// Throws, naming `file`, at anything that it does not understand.
Profile parse_profile(const std::string& name, std::string_view text, const std::string& file);

/// The shipped ones, and over them each NAME.yaml of the directory, if one is given.
Profiles load_profiles(const core::fs::path& directory);

}  // namespace polydra::controller::rank_injection
