#include "tpu/rules/runtime_metrics.hpp"

#include <fmt/core.h>

#include <map>
#include <stdexcept>

namespace polydra::tpu {
namespace {

constexpr double gib = 1 << 30;
constexpr int most_gib_of_a_newer_chip = 4096;

/// Ids count through the whole slice, so only their order says which chip is which.
std::map<std::uint64_t, double> values_by_id(const std::vector<Sample>& samples) {
  std::map<std::uint64_t, double> values;
  for (const auto& [id, value] : samples) {
    if (!value) throw std::runtime_error(fmt::format("the answer gives device {} no value", id));
    if (!values.emplace(id, *value).second) {
      throw std::runtime_error(fmt::format("the answer lists device {} twice", id));
    }
  }
  return values;
}

std::size_t devices_per_chip(const RuntimeMetric& metric, const Family& family, std::size_t devices,
                             std::size_t chips) {
  const bool is_newer = family.name.empty();
  if (devices == 2 * chips && (family.separate_cores || is_newer)) return 2;
  // Where memory is given for each core, the duty cycle may still be the chip's.
  const bool is_per_core = family.separate_cores && metric.kind == RuntimeMetric::Kind::memory;
  if (devices == chips && !is_per_core) return 1;
  throw std::runtime_error(
      fmt::format("the answer lists {} devices, which are not its {} chips", devices, chips));
}

}  // namespace

std::vector<double> values_by_chip(const RuntimeMetric& metric, const std::vector<Sample>& samples,
                                   const Family& family, std::size_t chips) {
  const auto by_id = values_by_id(samples);
  const auto per_chip = devices_per_chip(metric, family, by_id.size(), chips);
  const bool is_memory = metric.kind == RuntimeMetric::Kind::memory;
  const int memory_gib = family.memory_gib > 0 ? family.memory_gib : most_gib_of_a_newer_chip;
  // With room to spare, since the catalog's sizes are rounded.
  const double most = is_memory ? 1.25 * memory_gib * gib : 100;
  const double divisor = is_memory ? 1 : 100 * static_cast<double>(per_chip);
  std::vector<double> values(chips);
  std::size_t rank = 0;
  for (const auto& [id, value] : by_id) {
    const bool is_possible = value >= 0 && value <= most;
    if (!is_possible) {
      throw std::runtime_error(fmt::format("the answer gives device {} the value {}", id, value));
    }
    values[rank++ / per_chip] += value / divisor;
  }
  return values;
}

}  // namespace polydra::tpu
