// The metrics that libtpu serves from within a workload. A tenant controls that process, so its
// answers can describe only its own chips, and only within what such chips can do.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tpu/rules/catalog.hpp"

namespace polydra::tpu {

struct RuntimeMetric {
  enum class Kind { duty_cycle, memory };
  std::string_view name;
  Kind kind;
  const char* reading;
  const char* unit;
};

inline constexpr std::array<RuntimeMetric, 3> runtime_metrics{{
    {"tpu.runtime.tensorcore.dutycycle.percent", RuntimeMetric::Kind::duty_cycle, "utilization",
     "ratio"},
    {"tpu.runtime.hbm.memory.usage.bytes", RuntimeMetric::Kind::memory, "memory_used", "bytes"},
    {"tpu.runtime.hbm.memory.total.bytes", RuntimeMetric::Kind::memory, "memory_total", "bytes"},
}};

/// A metric's value for one of libtpu's devices.
struct Sample {
  std::uint64_t device = 0;
  std::optional<double> value;
};

/// A value in the reading's unit for each of a workload's chips, from the lowest index up.
/// Throws std::runtime_error for an answer that cannot be about so many chips of that family.
std::vector<double> values_by_chip(const RuntimeMetric& metric, const std::vector<Sample>& samples,
                                   const Family& family, std::size_t chips);

}  // namespace polydra::tpu
