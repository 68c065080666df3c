// Device states, in few words.
#pragma once

#include "controller/maintenance/pools.hpp"

namespace polydra::controller::maintenance {

inline DeviceState chip(const std::string& name, const std::string& health = "unhealthy",
                        std::time_t since = 0) {
  return {
      .name = name, .health = health, .reason = health == "healthy" ? "" : "hung", .since = since};
}

/// A partition, board or tray.
inline DeviceState over(const std::string& name, std::vector<std::string> chips,
                        const std::string& health = "unhealthy") {
  return {.name = name, .health = health, .secondary = true, .chips = std::move(chips)};
}

inline DeviceState by_person(DeviceState state, const std::string& named = "") {
  state.cordon = core::Cordon{named.empty() ? state.name : named, "ana"};
  return state;
}

inline DeviceState by_repair(DeviceState state, const std::string& named = "",
                             const std::string& reason = "") {
  state.cordon = core::Cordon{named.empty() ? state.name : named, "", reason, 0, true};
  return state;
}

inline DeviceState excluded(DeviceState state) {
  state.excluded = true;
  return state;
}

inline Pool pool_with(std::vector<DeviceState> states) {
  return {.driver = "acme", .states = std::move(states)};
}

}  // namespace polydra::controller::maintenance
