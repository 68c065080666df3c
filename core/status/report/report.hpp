// The node report: a node's backends, devices and claims. The CLI, the metrics and the status page
// are all rendered from it.
#pragma once

#include <algorithm>
#include <ctime>
#include <optional>

#include "core/kube/device_states.hpp"
#include "core/model/claim_devices.hpp"

namespace polydra::core {

/// A container that holds a device. A field is empty if the kubelet has not reported it.
struct Holder {
  std::string namespace_name{};
  std::string pod{};
  std::string container{};
  /// The ResourceClaim's name; empty for a device plugin's devices.
  std::string claim{};
  bool admin = false;
  /// The overlapping partition, board or tray that the container holds, if not the device itself.
  std::string via{};
  /// The scheduler has allocated the device, but the claim cannot be prepared.
  bool stranded = false;
  /// By capacity, how much of a shared device its claim has; empty if it has the whole device.
  Amounts share{};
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
  Notices notices{};
  /// How many of the device's shares are held.
  std::int64_t shares_held = 0;
  /// When it came to have this health; 0 if that is not known.
  std::time_t since = 0;
  std::optional<Cordon> cordon{};
  /// The primary devices that a secondary one overlaps.
  std::vector<std::string> chips{};
};

enum class Combine { max, sum };

/// Returns the reading of the whole device if there is one, or else combines those of its parts.
inline std::optional<double> overall_reading(const std::vector<Reading>& readings,
                                             std::string_view name, std::string_view unit,
                                             Combine combine) {
  std::optional<double> overall;
  for (const auto& reading : readings) {
    if (reading.name != name || reading.unit != unit) continue;
    if (reading.part.empty()) return reading.value;
    overall = combine == Combine::sum ? overall.value_or(0) + reading.value
                                      : std::max(overall.value_or(reading.value), reading.value);
  }
  return overall;
}

inline std::optional<double> temperature_of(const std::vector<Reading>& readings) {
  return overall_reading(readings, "temperature", "celsius", Combine::max);
}

inline std::optional<double> power_of(const std::vector<Reading>& readings) {
  return overall_reading(readings, "power", "watts", Combine::sum);
}

struct ClaimReport {
  std::string backend;
  std::string driver;
  std::string uid;
  std::string namespace_name{};
  std::string name{};
  /// "preparing", "prepared", "releasing", or "failing" while the kubelet's prepare is refused.
  std::string state{};
  /// Why the claim's prepare or cleanup is failing.
  std::string problem{};
  std::vector<std::string> devices{};
  std::vector<std::string> pods{};
};

struct BackendReport {
  std::string name;
  std::string driver{};
  std::string version{};
  bool up = false;
  /// Why the backend is down.
  std::string problem{};
  std::int64_t restarts = 0;
  /// When the backend last gave readings; 0 if never.
  std::time_t readings_time = 0;
};

struct Readiness {
  std::vector<std::string> problems{};
  /// Warnings that do not make the agent unready.
  std::vector<std::string> notes{};
  /// The problems that concern the node's disk, the ledger's lock or file descriptors.
  std::vector<std::string> stalls{};
  /// The stalls that a restart would fix. They fail liveness and the watchdog.
  std::vector<std::string> restart_reasons{};
  /// The notes that say that an optional feature is unavailable.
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
  /// The sockets on which other programs serve under the name of one of the agent's drivers.
  std::vector<std::string> rival_sockets{};
  /// False for an agent of a release that does not close a backend for a command.
  bool can_release = false;
  /// False for an agent of a release that ignores cordons.
  bool has_cordons = false;
};

}  // namespace polydra::core
