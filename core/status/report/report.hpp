// One node as its operator sees it. The CLI, the metrics and the status page all show this value.
#pragma once

#include <ctime>

#include "core/model/claim_devices.hpp"

namespace polydra::core {

/// A container that has a device. What the kubelet has not told is empty.
struct Holder {
  std::string namespace_name{};
  std::string pod{};
  std::string container{};
  /// The ResourceClaim's name; empty for a device plugin's devices.
  std::string claim{};
  bool admin = false;
  /// The partition, board or tray that it really holds, if that only overlaps this device.
  std::string via{};
  /// The scheduler has given it the device, but its claim cannot be prepared.
  bool stranded = false;
  bool operator==(const Holder&) const = default;
};

inline constexpr const char* stranded_fix =
    "delete the pod, or correct the cause that 'polydra claims' gives";

struct DeviceReport {
  std::string backend;
  std::string driver;
  Device device;
  std::optional<std::int64_t> numa_node{};
  bool present = true;
  bool excluded = false;
  HealthReport health{};
  std::vector<Holder> holders{};
  std::vector<Reading> readings{};
};

struct ClaimReport {
  std::string backend;
  std::string driver;
  std::string uid;
  std::string namespace_name{};
  std::string name{};
  /// "preparing", "prepared", "releasing", or "failing" while the kubelet's prepare is refused.
  std::string state{};
  /// Why it is failing, or why its cleanup is.
  std::string problem{};
  std::vector<std::string> devices{};
  std::vector<std::string> pods{};
};

struct BackendReport {
  std::string name;
  std::string driver{};
  std::string version{};
  bool up = false;
  /// Why it is not up.
  std::string problem{};
  std::int64_t restarts = 0;
  /// When it last gave readings; 0 if never.
  std::time_t readings_time = 0;
};

struct Readiness {
  std::vector<std::string> problems{};
  /// Worth showing, but no reason to be unready.
  std::vector<std::string> notes{};
  /// Of the problems, those with the node's disk, the ledger's lock or descriptors.
  std::vector<std::string> stalls{};
  /// Of those, the ones that a restart would cure. They fail liveness and the watchdog.
  std::vector<std::string> restart_reasons{};
  /// Of the notes, those on optional features that the agent is doing without.
  std::vector<std::string> degradations{};
};

struct NodeReport {
  std::string node_name;
  Mode mode = Mode::dra;
  std::string version{};
  Readiness readiness{};
  std::vector<BackendReport> backends{};
  std::vector<DeviceReport> devices{};
  std::vector<ClaimReport> claims{};
  /// Where other drivers are serving under our drivers' names.
  std::vector<std::string> rival_sockets{};
};

}  // namespace polydra::core
