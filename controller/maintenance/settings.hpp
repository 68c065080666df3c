#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller::maintenance {

/// The durations are in seconds.
struct RepairSettings {
  bool enabled = false;
  std::int64_t max_concurrent = 0;
  std::int64_t unhealthy_seconds = 0;
  std::int64_t drain_seconds = 0;
  std::int64_t step_seconds = 0;
  std::int64_t healthy_seconds = 0;
  std::int64_t relapse_seconds = 0;
  std::int64_t max_failed = 0;
};

inline Settings repair_settings(RepairSettings& settings) {
  constexpr std::int64_t year = 31'536'000;
  const auto seconds = [&](std::int64_t& target, std::int64_t least) {
    return core::stored_in(target, core::as_int, least, year);
  };
  return {
      bool_setting("repair.enabled", false,
                   "Cordon, drain, reset, check and return chips that turn unhealthy",
                   settings.enabled),
      {"repair.max_concurrent", "1", "How many repairs may be under way in the cluster",
       core::stored_in(settings.max_concurrent, core::as_int, 1, 1000)},
      {"repair.max_failed", "10", "No repair starts while this many devices need a person",
       core::stored_in(settings.max_failed, core::as_int, 1, 1'000'000)},
      {"repair.unhealthy_seconds", "120", "How long a chip must be unhealthy before its repair",
       seconds(settings.unhealthy_seconds, 0)},
      {"repair.drain_seconds", "1800", "How long a chip's pods may take to leave",
       seconds(settings.drain_seconds, 1)},
      {"repair.step_seconds", "600",
       "How long an agent may take to answer, and a chip to recover from its reset",
       seconds(settings.step_seconds, 1)},
      {"repair.healthy_seconds", "300", "How long a chip must stay healthy before it is returned",
       seconds(settings.healthy_seconds, 0)},
      {"repair.relapse_seconds", "86400",
       "A chip that fails again so soon after its return is left for a person",
       seconds(settings.relapse_seconds, 0)},
  };
}

}  // namespace polydra::controller::maintenance
