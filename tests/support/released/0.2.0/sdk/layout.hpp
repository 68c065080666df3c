// How the fake chips and their partitions are named, and where they stand.
#pragma once

#include <charconv>
#include <cstdlib>
#include <polydra/claim.hpp>
#include <stdexcept>
#include <string_view>

namespace polydra::fake {

inline constexpr std::string_view name_prefix = "chip-";
inline constexpr std::string_view partition_infix = "-part-";

inline std::string chip_name(std::int64_t index) {
  return std::string(name_prefix) + std::to_string(index);
}

/// A partition's id is its chip's, then "-part-" and its own number.
inline std::string partition_name(const std::string& chip, std::int64_t part) {
  return chip + std::string(partition_infix) + std::to_string(part);
}

inline std::string chip_of(const std::string& hardware_id) {
  return hardware_id.substr(0, hardware_id.find(partition_infix));
}

inline std::int64_t index_of(const std::string& hardware_id) {
  std::int64_t index = 0;
  const auto chip = chip_of(hardware_id);
  if (chip.starts_with(name_prefix)) {
    std::from_chars(chip.data() + name_prefix.size(), chip.data() + chip.size(), index);
  }
  if (chip != chip_name(index)) throw std::runtime_error("there is no fake chip " + hardware_id);
  return index;
}

/// The chips stand in a row, two to a board. Negative for devices that overlap.
inline std::int64_t pair_score(const std::string& a, const std::string& b) {
  const auto first = index_of(a);
  const auto second = index_of(b);
  if (first == second) return a == b || a == chip_of(a) || b == chip_of(b) ? -1 : 4;
  if (first / 2 == second / 2) return 3;
  return std::abs(first - second) == 1 ? 1 : 0;
}

/// "3" for a chip, and "3.1" for a partition of it.
inline std::string number_of(const polydra::ClaimedDevice& device) {
  auto number = device.hardware_id.substr(name_prefix.size());
  const auto infix = number.find(partition_infix);
  return infix == std::string::npos ? number : number.replace(infix, partition_infix.size(), ".");
}

}  // namespace polydra::fake
