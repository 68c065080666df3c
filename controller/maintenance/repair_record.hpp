// The progress of repairs, which is stored on the Node so that it outlasts a leader.
#pragma once

#include "controller/maintenance/requests.hpp"

namespace polydra::controller::maintenance {

/// A Node has this label, with the phase, while one of its repairs has a slot.
inline constexpr const char* repair_label = "polydra.dev/repair";

inline constexpr auto repaired_node =
    resources::nodes.with("metadata{annotations labels{polydra.dev/rollout}}", Resource::no_limit);

enum class RepairPhase {
  /// The device has no record.
  none,
  cordoning,
  draining,
  resetting,
  checking,
  returning,
  /// It is in service again, and is watched for a relapse.
  returned,
  needs_person,
  /// A person has cordoned or uncordoned it, so it is left alone until it has been healthy.
  overruled,
};

const char* to_string(RepairPhase phase);

inline bool takes_slot(RepairPhase phase) {
  return phase >= RepairPhase::cordoning && phase <= RepairPhase::returning;
}

struct Repair {
  std::string driver;
  /// A chip, or a board or tray whose chips have all failed.
  std::string device;
  RepairPhase phase = RepairPhase::none;
  std::time_t started = 0;
  /// When the phase began.
  std::time_t since = 0;
  /// The devices that its cordon covers, as far as that is known.
  std::vector<std::string> covers{};
  /// The id of the request that is on the Node; empty if there is none.
  std::string request{};
  /// The slices have shown the cordon, so if they no longer do, a person has lifted it.
  bool cordon_seen = false;
  /// The devices that have yet to be reset, in order.
  std::vector<std::string> to_reset{};
  /// When a reset that found the device in use may be asked for again.
  std::time_t retry_at = 0;
  /// 0 until it has been seen healthy after its reset.
  std::time_t healthy_since = 0;
  /// The reason that its cordon should have.
  std::string reason{};
  bool operator==(const Repair&) const = default;
};

struct RepairedNode {
  /// Only what identifies it, and its resourceVersion.
  Meta meta;
  std::vector<Repair> repairs{};
  std::vector<MaintenanceRequest> requests_of_people{};
  /// A kernel driver or firmware is being installed, during which chips vanish without a fault.
  bool in_rollout = false;

  static RepairedNode from(const Json& object);
  static Watched watched() { return {repaired_node}; }
  /// Gives nothing for a node that has no repairs and is in no rollout.
  static std::optional<RepairedNode> parse(const Json& object);

  /// A repair in the phase `none` if the device has no record.
  [[nodiscard]] Repair repair_of(const std::string& driver, const std::string& device) const;
  /// Null unless one of its repairs has a slot.
  [[nodiscard]] const Repair* slot_holder() const;
  /// Whether the Node has a person's cordon or uncordon for the device, from after the start.
  [[nodiscard]] bool has_request_against(const Repair& repair) const;
  bool operator==(const RepairedNode&) const = default;
};

/// Stores the repair together with its new request, if any, or removes the request that it no
/// longer has. The patch applies only to this version of the Node.
Json repair_patch(const RepairedNode& node, const Repair& repair,
                  const std::optional<MaintenanceRequest>& request);

}  // namespace polydra::controller::maintenance
