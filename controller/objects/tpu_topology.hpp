#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller {

/// The shape of a TPU slice, as node labels give it: 2x4, or 2x2x4.
struct TpuTopology {
  /// Far more than any slice has. `chips` stops here, so that it cannot overflow.
  static constexpr std::int64_t too_many_chips = 1 << 24;

  std::vector<std::int64_t> axes{};
  std::int64_t chips = 1;

  /// Nothing unless each axis is a number above 0, written plainly.
  static std::optional<TpuTopology> parse(std::string_view text) {
    TpuTopology topology;
    for (const auto& axis : core::split(text, 'x')) {
      const auto length = core::parse_int(axis).value_or(0);
      if (length < 1 || std::to_string(length) != axis) return std::nullopt;
      topology.axes.push_back(length);
      topology.chips = std::min(topology.chips * std::min(length, too_many_chips), too_many_chips);
    }
    return topology;
  }
};

}  // namespace polydra::controller
