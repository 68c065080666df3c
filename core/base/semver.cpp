#include "core/base/semver.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

// As for any attribute of a device.
constexpr std::size_t max_version_length = 64;

bool is_number(const std::string& text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_digit);
}

std::string without_leading_zeros(const std::string& number) {
  return number.substr(std::min(number.find_first_not_of('0'), number.size() - 1));
}

bool is_identifier(const std::string& part) {
  return !part.empty() && std::all_of(part.begin(), part.end(),
                                      [](char c) { return is_alphanumeric(c) || c == '-'; });
}

/// Removes and returns the dotted parts that follow the first `mark`.
std::vector<std::string> take_suffix(std::string_view& text, char mark) {
  const auto position = text.find(mark);
  if (position == std::string_view::npos) return {};
  auto parts = split(text.substr(position + 1), '.');
  text = text.substr(0, position);
  return parts;
}

}  // namespace

std::optional<std::string> to_semver(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('v')) text.remove_prefix(1);
  auto build = take_suffix(text, '+');
  auto prerelease = take_suffix(text, '-');
  auto numbers = split(text, '.');
  if (!std::all_of(numbers.begin(), numbers.end(), is_number) ||
      !std::all_of(prerelease.begin(), prerelease.end(), is_identifier) ||
      !std::all_of(build.begin(), build.end(), is_identifier)) {
    return std::nullopt;
  }
  if (numbers.size() > 3) build.insert(build.begin(), numbers.begin() + 3, numbers.end());
  numbers.resize(3, "0");
  for (auto* parts : {&numbers, &prerelease}) {
    for (auto& part : *parts) {
      if (is_number(part) && !parse_int(part)) return std::nullopt;
      if (is_number(part)) part = without_leading_zeros(part);
    }
  }
  auto version = join(numbers, ".");
  if (!prerelease.empty()) version += "-" + join(prerelease, ".");
  if (!build.empty()) version += "+" + join(build, ".");
  return version.size() <= max_version_length ? std::optional(version) : std::nullopt;
}

}  // namespace polydra::core
