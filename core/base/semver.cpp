#include "core/base/semver.hpp"

#include <algorithm>
#include <tuple>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

// The API allows no longer value for an attribute of a device.
constexpr std::size_t max_version_length = 64;

bool is_number(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

std::string without_leading_zeros(const std::string& number) {
  return number.substr(std::min(number.find_first_not_of('0'), number.size() - 1));
}

bool is_identifier(const std::string& part) {
  return !part.empty() &&
         std::ranges::all_of(part, [](char c) { return is_alphanumeric(c) || c == '-'; });
}

/// Removes and returns the dotted parts that follow the first `mark`.
std::vector<std::string> take_suffix(std::string_view& text, char mark) {
  const auto position = text.find(mark);
  if (position == std::string_view::npos) return {};
  auto parts = split(text.substr(position + 1), '.');
  text = text.substr(0, position);
  return parts;
}

struct VersionParts {
  std::vector<std::string> numbers;
  std::vector<std::string> prerelease;
  std::vector<std::string> build;
};

/// Accepts any count of numbers, and leading zeros.
std::optional<VersionParts> split_version(std::string_view text) {
  auto build = take_suffix(text, '+');
  auto prerelease = take_suffix(text, '-');
  auto numbers = split(text, '.');
  if (!std::ranges::all_of(numbers, is_number) || !std::ranges::all_of(prerelease, is_identifier) ||
      !std::ranges::all_of(build, is_identifier)) {
    return std::nullopt;
  }
  return VersionParts{std::move(numbers), std::move(prerelease), std::move(build)};
}

bool has_leading_zero(const std::string& part) {
  return is_number(part) && without_leading_zeros(part) != part;
}

/// Numbers come before words, and have no leading zeros, so the longer number is the greater.
auto precedence_of(const std::string& identifier) {
  const bool numeric = is_number(identifier);
  return std::tuple(!numeric, numeric ? identifier.size() : 0, std::string_view(identifier));
}

bool precedes(const Semver& one, const Semver& other) {
  if (one.numbers != other.numbers) return one.numbers < other.numbers;
  if (one.prerelease.empty() || other.prerelease.empty()) return !one.prerelease.empty();
  return std::ranges::lexicographical_compare(one.prerelease, other.prerelease, {}, precedence_of,
                                              precedence_of);
}

}  // namespace

Semver Semver::parse(std::string_view text) {
  const auto parts = split_version(text);
  const auto fits = [](const auto& number) {
    return !has_leading_zero(number) && parse_int(number);
  };
  if (!parts || parts->numbers.size() != 3 || !std::ranges::all_of(parts->numbers, fits) ||
      std::ranges::any_of(parts->prerelease, has_leading_zero)) {
    throw Error("{} is not a semantic version", quote(text));
  }
  Semver version{.prerelease = parts->prerelease};
  std::ranges::transform(parts->numbers, version.numbers.begin(),
                         [](const auto& number) { return parse_int(number).value_or(0); });
  return version;
}

int Semver::compare(const Semver& other) const {
  return static_cast<int>(precedes(other, *this)) - static_cast<int>(precedes(*this, other));
}

std::optional<std::string> to_semver(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('v')) text.remove_prefix(1);
  auto given = split_version(text);
  if (!given) return std::nullopt;
  auto& [numbers, prerelease, build] = *given;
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
