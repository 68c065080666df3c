// The devices of a claim as backends are told of them, and the container edits that they answer.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/config/values.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// A CDI id that a vendor's own driver gave to the kubelet, which will go on using it.
struct AdoptedId {
  std::string id;
  std::string file_name;
  bool shared = false;
  bool operator==(const AdoptedId&) const = default;
};

/// The share id of a record that knows only that it has a share.
inline constexpr const char* unknown_share_id = "unknown";

struct HeldDevice {
  std::string name;
  std::string hardware_id{};
  std::string request{};
  bool admin = false;
  std::string share_id{};
  TextMap parameters{};
  TextMap share{};
  Amounts consumes{};
  std::vector<AdoptedId> adopted_ids{};
  /// The replicas that were allocated, if the device was offered as such. A request for all devices
  /// gets several.
  std::vector<std::string> replicas{};
  /// The alternative of a request with firstAvailable.
  std::string subrequest{};
  bool on_demand = false;

  /// The names by which the scheduler and the kubelet know it.
  [[nodiscard]] std::vector<std::string> allocated_names() const {
    return replicas.empty() ? std::vector{name} : replicas;
  }
  bool operator==(const HeldDevice&) const = default;
};

/// How devices reach containers, in the order of the ABI's DRA_MODE_* values.
enum class Mode { dra, device_plugin, standalone };

inline const char* to_string(Mode mode) {
  return mode == Mode::dra ? "dra" : mode == Mode::standalone ? "standalone" : "device-plugin";
}

struct ClaimDevices {
  std::string holder;
  std::vector<HeldDevice> devices{};
  /// The names of the devices of which other claims hold shares too.
  std::set<std::string> with_others{};
  Mode mode = Mode::dra;
  /// For edits: the backend has yet to prepare the devices that are not held for admin access.
  bool unprepared = false;
  /// The hardware ids that other claims use, as far as the ABI tells of them in this call.
  std::vector<std::string> held{};
};

struct Usage {
  std::string hardware_id;
  std::string holder;
  std::string address{};
};

struct NodeEdit {
  std::string path;
  std::string host_path{};
  std::string permissions{};
  /// 'c' or 'b'; 0 if the runtime is to read the type and the numbers from the host's node.
  std::uint32_t type = 0;
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  /// 0 leaves each of these three to the runtime.
  std::uint32_t mode = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  bool operator==(const NodeEdit&) const = default;
};

struct MountEdit {
  std::string path;
  std::string host_path;
  std::string options{};
  std::string type{};
  bool operator==(const MountEdit&) const = default;
};

struct HookEdit {
  std::string stage;
  std::string path;
  std::vector<std::string> args{};
  std::vector<std::string> env{};
  std::uint32_t timeout_seconds = 0;
  bool operator==(const HookEdit&) const = default;
};

struct Edits {
  std::vector<NodeEdit> nodes{};
  std::vector<MountEdit> mounts{};
  TextMap env{};
  std::vector<HookEdit> hooks{};
  /// Patterns for the agent's own variables that must be left out. A final * matches any ending.
  std::vector<std::string> omitted_env{};
  /// Supplementary groups for the container's processes.
  std::set<std::uint32_t> groups{};
  bool operator==(const Edits&) const = default;
};

/// What containers need for one holder's devices.
struct ClaimEdits {
  /// In the order of the claim's devices.
  std::vector<Edits> devices{};
  std::map<std::string, Edits> requests{};
  bool operator==(const ClaimEdits&) const = default;
};

}  // namespace polydra::core
