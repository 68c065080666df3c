// The shapes that chips are wired in.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tpu/rules/catalog.hpp"

namespace polydra::tpu {

struct Shape {
  std::array<int, 3> axes{1, 1, 1};

  [[nodiscard]] std::int64_t chips() const { return std::int64_t{axes[0]} * axes[1] * axes[2]; }
  [[nodiscard]] bool is_cube() const { return axes[0] >= 4 && axes[1] >= 4 && axes[2] >= 4; }
  [[nodiscard]] bool fits_in(const Shape& other) const {
    return axes[0] <= other.axes[0] && axes[1] <= other.axes[1] && axes[2] <= other.axes[2];
  }
  bool operator==(const Shape&) const = default;
};

/// Parses "2x4" or "2x2x4", or with a comma as the separator, bounds such as "2,2,1".
std::optional<Shape> parse_shape(std::string_view text, char separator = 'x');

/// Formats a shape as "2x4" or "2x2x1", as the family's topologies are written.
std::string topology_text(const Shape& shape, const Family& family);

/// Formats a shape as bounds: "2,4,1".
std::string bounds_text(const Shape& shape);

/// How a host, or an aligned part of one, with so many chips is wired.
std::optional<Shape> block_of(int chips);

/// How many blocks lie along each axis; nothing if they do not fill the shape.
std::optional<Shape> divide(const Shape& whole, const Shape& block);

/// Why the family has no slice of this shape; nothing if it may have.
std::optional<std::string> why_impossible(const Shape& shape, const Family& family);

/// The shape of a slice with so many chips, where only one is sold.
std::optional<Shape> only_shape_of(std::int64_t chips, const Family& family);

/// Which axes are rings: "true,true,false".
std::string wrap_text(const Shape& shape, const Family& family);

}  // namespace polydra::tpu
