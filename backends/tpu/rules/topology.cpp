#include "tpu/rules/topology.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <polydra/common/text.hpp>

namespace polydra::tpu {
namespace {

// Far beyond any pod, and small enough that no product overflows.
constexpr int longest_parsed_axis = 1024;

bool is_power_of_two(std::int64_t number) {
  return number > 0 && std::has_single_bit(static_cast<std::uint64_t>(number));
}

}  // namespace

std::optional<Shape> parse_shape(std::string_view text, char separator) {
  const auto parts = common::split(text, separator);
  if (parts.size() != 2 && parts.size() != 3) return std::nullopt;
  Shape shape;
  for (std::size_t axis = 0; axis < parts.size(); ++axis) {
    const auto length = common::number_after("", common::trim(parts[axis])).value_or(0);
    if (length < 1 || length > longest_parsed_axis) return std::nullopt;
    shape.axes.at(axis) = length;
  }
  return shape;
}

std::string topology_text(const Shape& shape, const Family& family) {
  const auto [x, y, z] = shape.axes;
  return family.axes == 2 && z == 1 ? fmt::format("{}x{}", x, y) : fmt::format("{}x{}x{}", x, y, z);
}

std::string bounds_text(const Shape& shape) {
  return fmt::format("{},{},{}", shape.axes[0], shape.axes[1], shape.axes[2]);
}

std::optional<Shape> block_of(int chips) {
  for (const auto& block : {Shape{{1, 1, 1}}, {{1, 2, 1}}, {{2, 2, 1}}, {{2, 4, 1}}}) {
    if (block.chips() == chips) return block;
  }
  return std::nullopt;
}

std::optional<Shape> divide(const Shape& whole, const Shape& block) {
  Shape blocks;
  for (std::size_t axis = 0; axis < blocks.axes.size(); ++axis) {
    if (whole.axes.at(axis) % block.axes.at(axis) != 0) return std::nullopt;
    blocks.axes.at(axis) = whole.axes.at(axis) / block.axes.at(axis);
  }
  return blocks;
}

std::optional<std::string> why_impossible(const Shape& shape, const Family& family) {
  const bool powers_of_two = std::ranges::all_of(shape.axes, is_power_of_two);
  if (family.axes == 3) {
    if (powers_of_two || divide(shape, {{4, 4, 4}})) return std::nullopt;
    return "its axes must all be powers of two, or all multiples of 4";
  }
  if (shape.axes[2] != 1) return fmt::format("a {} slice has two axes", family.name);
  if (powers_of_two && std::ranges::max(shape.axes) <= family.longest_axis) return std::nullopt;
  return fmt::format("the axes of a {} slice are powers of two up to {}", family.name,
                     family.longest_axis);
}

std::optional<Shape> only_shape_of(std::int64_t chips, const Family& family) {
  // Cubes can be joined in several ways from four cubes on.
  const int most_chips = family.axes == 2 ? family.longest_axis * family.longest_axis : 128;
  if (chips < 8 || chips > most_chips || !is_power_of_two(chips)) return std::nullopt;
  Shape shape;
  while (shape.chips() < chips) {
    const auto last = shape.axes.rend();
    *std::min_element(last - family.axes, last) *= 2;
  }
  return shape;
}

std::string wrap_text(const Shape& shape, const Family& family) {
  const auto wraps = [&](std::size_t axis) {
    return family.wraps_by_axis ? shape.axes.at(axis) == family.longest_axis : shape.is_cube();
  };
  return fmt::format("{},{},{}", wraps(0), wraps(1), wraps(2));
}

}  // namespace polydra::tpu
