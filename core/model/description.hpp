#pragma once

#include <cstdint>
#include <set>

#include "core/config/values.hpp"

namespace polydra::core {

struct PciId {
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;
};

/// A kind of opaque config.
struct ConfigKind {
  /// Empty for any.
  std::string api_version;
  std::string name;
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
  /// If there are none, a config's apiVersion and kind are ignored.
  std::vector<ConfigKind> kinds{};
  /// None of its devices can be shared.
  bool exclusive = false;
  /// It has handles on its devices between calls.
  bool keeps_open = false;
  bool simulated = false;
  std::string reset_advice{};
  /// The x of the ABI 1.x that it was built for.
  std::uint32_t abi_minor = 0;
  /// Patterns for the resources of its vendor's device plugin. With any, it stays idle beside a
  /// rival.
  std::vector<std::string> yields_to{};
};

/// The device-plugin resource name of the devices that name none of their own.
inline std::string usual_resource(const Description& description, const std::string& driver) {
  return description.resource_name.empty() ? driver + "/device" : description.resource_name;
}

}  // namespace polydra::core
