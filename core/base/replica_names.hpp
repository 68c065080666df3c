// The names of a shared device's replicas. Allocations refer to them, so they never change.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace polydra::core {

/// "chip-0-replica-2"
std::string replica_name(const std::string& device, std::int64_t number);
/// Nothing unless `name` is that of a replica of the device.
std::optional<std::int64_t> replica_number(const std::string& name, const std::string& device);
/// Whether an allocation of `name` is one of the device, or of a replica of it.
inline bool stands_for(const std::string& name, const std::string& device) {
  return name == device || replica_number(name, device);
}
/// The device's name if `name` is a replica's, unless that was too long to be kept whole.
inline std::string replica_stem(const std::string& name) {
  return name.substr(0, name.rfind("-replica-"));
}

}  // namespace polydra::core
