// How a person or the controller asks a node's agent to cordon, uncordon or reset a device.
//
// A request is an annotation on the Node, so that RBAC allows it to whoever may cordon the Node.
// The agent acts once on each id, and answers with an Event. The sender then removes the
// annotation. The cordons themselves are stored on the node.
#pragma once

#include <ctime>

#include "core/base/text.hpp"

namespace polydra::core {

enum class MaintenanceAction { cordon, uncordon, reset };

const char* to_string(MaintenanceAction action);

/// The agent refuses an older request to reset, since whoever asked is no longer watching.
inline constexpr std::time_t reset_request_lifetime = 600;

struct MaintenanceRequest {
  /// A DNS label of at most 40 bytes that no other request has.
  std::string id;
  MaintenanceAction action = MaintenanceAction::cordon;
  /// NAME or DRIVER/NAME.
  std::string device{};
  std::string by{};
  std::string reason{};
  std::time_t time = 0;
  /// It comes from the controller's repair job, and so must leave a person's cordon alone.
  bool automatic = false;
  /// A drain only asks again who holds the device, and must not bring back a cordon that was
  /// lifted.
  bool is_repeat = false;
  bool operator==(const MaintenanceRequest&) const = default;
};

/// A cordon and an uncordon of one device have the same key, so that the later replaces the
/// earlier.
std::string annotation_key(const MaintenanceRequest& request);
std::string annotation_value(const MaintenanceRequest& request);

struct MaintenanceRequests {
  /// The oldest first.
  std::vector<MaintenanceRequest> requests{};
  /// Why an annotation with a request's key cannot be read.
  std::vector<std::string> problems{};
};

MaintenanceRequests maintenance_requests(const TextMap& node_annotations);

enum class MaintenanceOutcome {
  done,
  /// No device has the name, or several do.
  no_such_device,
  /// A reset was refused, because the device or one that overlaps it is held.
  in_use,
  /// The backend has no way to reset a device. The message names the vendor's way.
  cannot_reset,
  /// An automatic request met a person's cordon, or a repeat or an automatic reset met no cordon.
  not_ours,
  failed,
};

struct MaintenanceAnswer {
  MaintenanceOutcome outcome = MaintenanceOutcome::failed;
  /// A sentence for people.
  std::string message{};
  std::string driver{};
  std::string device{};
  // The rest is filled in after a cordon, also one that was already there.
  /// Every device that the cordon covers, the named one included. Replicas are not listed.
  std::vector<std::string> covers{};
  /// The pods that a device plugin has given any of those, as NAMESPACE/NAME. It is empty in DRA
  /// mode, where the ResourceClaims say who holds a device.
  std::vector<std::string> pods{};
  /// False if a device plugin cannot ask the kubelet who holds its devices.
  bool knows_holders = true;
  /// The same pods by the kubelet's checkpoint, which also has init containers and finished pods.
  std::vector<std::string> pod_uids{};
};

/// The answer is in this Event of the namespace default.
std::string answer_event_name(const std::string& request_id);
inline constexpr const char* answer_annotation = "polydra.dev/maintenance-answer";

std::string annotation_value(const MaintenanceAnswer& answer);
/// An outcome that this release does not know reads as `failed`. Throws if it is not JSON.
MaintenanceAnswer parse_maintenance_answer(const std::string& annotation);

}  // namespace polydra::core
