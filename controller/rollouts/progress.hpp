// A rollout's state is kept on each Node, so that one write both cordons it and says whose cordon
// that is. Fields are only ever added. The node's agent reads some, in core/kube/rollout.cpp.
#pragma once

#include "controller/configs/rollout_spec.hpp"
#include "controller/objects/node.hpp"
#include "core/kube/rollout.hpp"

namespace polydra::controller {

/// As a label, the phase of a node that has a slot. As an annotation, its Progress.
inline constexpr const char* progress_key = core::rollout_annotation;
inline constexpr const char* installed_annotation = "polydra.dev/installed-driver";
/// The DRA driver whose devices on this node no further pod may claim. An admission policy of the
/// chart enforces it.
inline constexpr const char* withheld_label = "polydra.dev/withheld-driver";

// An administrator sets these.
inline constexpr const char* skip_label = "polydra.dev/skip-rollout";
inline constexpr const char* host_managed_label = "polydra.dev/host-managed-driver";
inline constexpr const char* approval_annotation = "polydra.dev/upgrade";
inline constexpr const char* keep_cordon_annotation = "polydra.dev/keep-cordon";

enum class Phase { checking, draining, installing, rebooting, verifying, validating, failed };

const char* name_of(Phase phase);

struct Progress {
  std::string config_uid{};
  std::string revision{};
  Phase phase = Phase::checking;
  std::time_t since = 0;
  std::string message{};
  /// The phase that has failed, if one has.
  Phase failed_in = Phase::checking;

  Part part = Part::driver;
  std::string version{};
  std::string reported_version{};
  bool needs_reboot = false;
  /// Chosen before the Job is made, so that making it can be repeated.
  std::string job{};
  /// Since when no pod has held a device, while the agent is given time to close its backend.
  std::optional<std::time_t> drained_at{};
  /// The node's boot in which the installer was started.
  std::string boot_id{};
  /// Why an installer that Kubernetes restarts has last failed.
  std::string installer_error{};

  std::string driver_name{};
  /// The labels that the node has while it is cordoned, and its own values of those that it had.
  TextMap drain_labels{};
  TextMap former_labels{};

  /// The cordon is the rollout's own.
  bool cordoned = false;
  bool approved = false;
  /// The node may be unfit for pods, so a pause or a halt does not give it back.
  bool pinned = false;
  /// Its firmware is written, but has yet to be verified.
  bool flashed = false;
  /// It has a new driver, and so is validated even if the firmware that was to follow is cancelled.
  bool has_new_driver = false;

  bool operator==(const Progress&) const = default;
};

/// Null if the node has no such annotation, or one that is not JSON.
Json json_in_annotation(const Node& node, const char* key);

[[nodiscard]] bool has_slot(const Node& node);

/// Nothing if the node has none, or one that this release cannot read.
std::optional<Progress> progress_of(const Node& node);
std::string to_annotation(const Progress& progress);

/// A driver that a rollout has put there, and the last boot in which it was seen.
struct InstalledDriver {
  std::string backend;
  std::string version;
  std::string boot_id;
};

std::optional<InstalledDriver> installed_driver(const Node& node, const std::string& backend);
std::string to_annotation(const InstalledDriver& installed);

inline bool is_approved(const Node& node) {
  return node.meta.annotation(approval_annotation) == "true";
}
inline bool is_skipped(const Node& node) { return node.meta.label(skip_label) == "true"; }
inline bool is_host_managed(const Node& node) {
  return node.meta.label(host_managed_label) == "true";
}

}  // namespace polydra::controller
