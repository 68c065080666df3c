// What an agent tells the cluster about its devices beyond what a ResourceSlice can express. It is
// an annotation on each slice, and every device of the pool is in exactly one of them, also a
// device that is not offered. A pool without the annotation is another driver's, or an older
// agent's.
#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <vector>

namespace polydra::core {

inline constexpr const char* device_states_annotation = "polydra.dev/devices";

struct Cordon {
  /// The device that was named. The cordon also covers its partitions, trays and board.
  std::string device{};
  std::string by{};
  std::string reason{};
  std::time_t time = 0;
  /// The controller's repair job has set it, and may lift it.
  bool automatic = false;
  bool operator==(const Cordon&) const = default;
};

/// Such as "cordoned with npu1 by ana at 2026-03-02T10:00:00Z: RMA 4711".
std::string cordon_text(const std::string& device, const Cordon& cordon);

/// Why a device is missing from its pool's slices.
enum class Withheld {
  no,
  /// The backend's setting `exclude` covers it.
  excluded,
  /// The cluster drops device taints, and it would have one, or another chip of its board would.
  no_taints,
  /// It is a partition or a tray, and the counters that describe its overlaps cannot be published.
  no_counters,
  /// Without counters or shares, the scheduler would not see that a claim holds a part of it.
  in_use,
};

/// A shared device is listed once, and not by its replicas.
struct DeviceState {
  std::string name;
  std::string model{};
  /// "healthy", "degraded", "unknown" or "unhealthy"
  std::string health = "healthy";
  std::string reason{};
  /// When it came to have this health; 0 if that is not known.
  std::time_t since = 0;
  /// A partition, board or tray, as opposed to a chip.
  bool secondary = false;
  /// The chips that a secondary device overlaps.
  std::vector<std::string> chips{};
  bool excluded = false;
  std::optional<Cordon> cordon{};
  Withheld withheld = Withheld::no;
  /// For Withheld::no_taints, the JSON of the device as an item of spec.devices in version v1, so
  /// that a reader can tell which selectors it would match. Otherwise empty.
  std::string unlisted{};
  bool operator==(const DeviceState&) const = default;
};

std::string annotation_value(const std::vector<DeviceState>& states);
/// Text is made printable. Throws if the annotation is not JSON.
std::vector<DeviceState> parse_device_states(const std::string& annotation);

}  // namespace polydra::core
