#pragma once

#include <cstdint>
#include <set>

#include "core/config/values.hpp"

namespace polydra::core {

struct PciId {
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;
};

/// What a backend says of itself.
struct Description {
  std::string driver_name;
  std::string version{};
  std::string cdi_kind{};
  std::string resource_name{};
  bool concurrent = false;
  std::uint32_t poll_ms = 0;
  std::vector<Option> settings{};
  std::vector<Option> parameters{};
  std::vector<PciId> pci_ids{};
  /// The names of the optional calls that it offers.
  std::set<std::string> calls{};
};

/// The device-plugin resource name of the devices that name none of their own.
inline std::string usual_resource(const Description& description, const std::string& driver) {
  return description.resource_name.empty() ? driver + "/device" : description.resource_name;
}

}  // namespace polydra::core
