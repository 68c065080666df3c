#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller {

/// The parts that can be installed, in the order of their installation.
enum class Part { driver, firmware };

inline const char* name_of(Part part) { return part == Part::driver ? "driver" : "firmware"; }

struct InstallerMount {
  std::string at;
  /// Empty for a scratch directory.
  std::string host_path;
  bool read_only = false;
  bool created = false;
};

// NOLINTNEXTLINE(bugprone-exception-escape): it takes a null Json for one that may throw.
struct Installer {
  std::string version;
  /// The version that the backend reports after the installation.
  std::string reported_version;
  bool needs_reboot = false;
  bool host_pid = false;
  bool host_network = false;
  std::vector<InstallerMount> mounts{};
  /// Exits with 0 on a host that manages this itself, and with 1 on others. Empty for no check.
  std::vector<std::string> host_check{};
  /// For an installer that never exits: succeeds in its container once it is done.
  std::vector<std::string> done_when{};
  /// The start of a node's osImage, with the image for such nodes. The first that fits counts.
  std::vector<std::pair<std::string, std::string>> images_by_os{};
  // Kubernetes' own fields of a container. `init` is null if there is none.
  Json container;
  Json init;

  /// Empty if there is none for that system.
  [[nodiscard]] std::string image_for(std::string_view os_image) const;
  [[nodiscard]] bool supports(std::string_view os_image) const {
    return images_by_os.empty() || !image_for(os_image).empty();
  }
};

/// A Job that must succeed on a node before its rollout ends.
struct Validation {
  Installer job{};
  /// If set, it claims all of the node's devices of this class. Otherwise it is privileged.
  std::string device_class{};
  std::chrono::seconds timeout{600};
};

/// What a drain does about pods that open the devices without having been allocated any.
struct DrainSpec {
  /// Set on a node while it is cordoned.
  TextMap node_labels{};
  /// A pod with all the labels of any of these counts as a holder.
  std::vector<TextMap> pod_selectors{};
};

/// A number of nodes, or a percentage of them, which is rounded up.
struct NodeShare {
  std::int64_t amount = 0;
  bool percent = false;

  [[nodiscard]] std::int64_t of(std::int64_t nodes) const {
    return percent ? (nodes * amount + 99) / 100 : amount;
  }
};

struct UpgradePolicy {
  bool auto_upgrade = false;
  bool paused = false;
  bool halts_on_failure = true;
  /// 0 for no limit.
  std::int64_t max_parallel = 1;
  NodeShare max_unavailable{25, true};
  std::chrono::seconds drain_timeout{600};
  std::chrono::seconds install_timeout{1800};
  std::chrono::seconds verify_timeout{300};
  /// How long a node's report must be stable before no version, or one after a reboot, is believed.
  std::chrono::seconds settle_time{60};
};

struct RolloutSpec {
  std::string backend;
  std::string driver_name;
  /// The extended resources that stand for its devices.
  std::vector<std::string> resource_names{};
  std::map<Part, Installer> installers{};
  std::map<std::string, Installer> tools{};
  std::optional<Validation> validation{};
  DrainSpec drain{};
  UpgradePolicy policy{};
  Json pull_secrets;
  /// This value changes with the installers and the validation, and not with the policy.
  std::string revision{};
};

/// From a config's whole spec. Nothing if it asks for no installation. Throws InvalidSpec.
std::optional<RolloutSpec> parse_rollout_spec(const Json& spec);

}  // namespace polydra::controller
