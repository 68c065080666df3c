// The text of the kernel driver's files. What does not parse is not known.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::furiosa {

inline constexpr int cores_per_card = 8;

struct Version {
  std::array<int, 3> numbers{};
  std::string prerelease;
  std::string metadata;

  [[nodiscard]] std::string release() const;
  [[nodiscard]] std::string semver() const;
  bool operator==(const Version&) const = default;
};

/// Parses "x.y.z[~prerelease][, metadata]".
std::optional<Version> parse_version(std::string_view text);

/// The name of each bit of the throttle mask, from the lowest up.
inline constexpr std::array throttle_reasons{"idle",          "thermal_slowdown", "app_power_cap",
                                             "app_clock_cap", "hw_clock_cap",     "hw_bus_limit",
                                             "hw_power_cap",  "gov_clock_cap",    "other_reason"};
inline constexpr std::int64_t thermal_slowdown = 1 << 1;

/// Parses "Throttle reason = 0x00000004".
std::optional<std::int64_t> parse_throttle_mask(std::string_view text);

/// Finds a value among lines such as "CycleCount: 0x1f".
std::optional<std::int64_t> hex_field(std::string_view text, std::string_view key);

/// Parses one decimal line for each core. The result always has an entry for every core.
std::vector<std::optional<std::int64_t>> per_core(std::string_view text);

}  // namespace polydra::furiosa
