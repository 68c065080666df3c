// The devices of a claim, as backends are told of them.
#pragma once

#include <set>

#include "core/config/options.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// A CDI id that a vendor's own driver gave to the kubelet, which will go on using it.
struct AdoptedId {
  std::string id;
  std::string file_name;
  bool shared = false;
  bool operator==(const AdoptedId&) const = default;
};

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
};

struct Usage {
  std::string hardware_id;
  std::string holder;
  std::string address{};
};

}  // namespace polydra::core
