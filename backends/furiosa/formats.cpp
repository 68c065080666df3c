#include "furiosa/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/text.hpp>

namespace polydra::furiosa {
namespace {

/// Removes and returns what follows `mark`, in a form fit for both a version and a label.
std::string take_suffix(std::string_view& text, char mark) {
  const auto position = text.find(mark);
  if (position == std::string_view::npos) return {};
  const auto suffix = text.substr(position + 1);
  text = text.substr(0, position);
  std::string result;
  for (const auto part : common::split(suffix, '.')) {
    const auto word = common::slug(part);
    if (!word.empty()) result += (result.empty() ? "" : ".") + word;
  }
  return result;
}

std::optional<std::int64_t> parse_hex(std::string_view text) {
  text = common::trim(text);
  if (text.starts_with("0x")) text.remove_prefix(2);
  return text.starts_with('-') ? std::nullopt : common::parse_integer(text, 16);
}

}  // namespace

std::string Version::release() const {
  return fmt::format("{}.{}.{}", numbers[0], numbers[1], numbers[2]);
}

std::string Version::semver() const {
  return release() + (prerelease.empty() ? "" : "-" + prerelease) +
         (metadata.empty() ? "" : "+" + metadata);
}

std::optional<Version> parse_version(std::string_view text) {
  Version version;
  version.metadata = take_suffix(text, ',');
  version.prerelease = take_suffix(text, '~');
  const auto parts = common::split(common::trim(text), '.');
  if (parts.size() != version.numbers.size()) return std::nullopt;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto number = common::number_after("", parts[i]);
    if (!number) return std::nullopt;
    version.numbers[i] = *number;
  }
  return version;
}

std::optional<std::int64_t> parse_throttle_mask(std::string_view text) {
  return parse_hex(common::split(common::trim(text), ' ').back());
}

std::optional<std::int64_t> hex_field(std::string_view text, std::string_view key) {
  for (const auto line : common::split(text, '\n')) {
    const auto sides = common::split(line, ':');
    if (sides.size() == 2 && common::trim(sides[0]) == key) return parse_hex(sides[1]);
  }
  return std::nullopt;
}

std::vector<std::optional<std::int64_t>> per_core(std::string_view text) {
  std::vector<std::optional<std::int64_t>> values(cores_per_card);
  const auto lines = common::split(text, '\n');
  for (std::size_t core = 0; core < std::min(lines.size(), values.size()); ++core) {
    values[core] = common::parse_integer(common::trim(lines[core]));
  }
  return values;
}

}  // namespace polydra::furiosa
