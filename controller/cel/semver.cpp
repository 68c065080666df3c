#include "controller/cel/semver.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <tuple>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::controller::cel {
namespace {

/// Numbers come before words, and have no leading zeros, so the longer is the greater.
auto precedence_of(const std::string& identifier) {
  const bool numeric = std::all_of(identifier.begin(), identifier.end(), core::is_digit);
  return std::tuple(!numeric, numeric ? identifier.size() : 0, std::string_view(identifier));
}

bool precedes(const Semver& one, const Semver& other) {
  if (one.numbers != other.numbers) return one.numbers < other.numbers;
  if (one.prerelease.empty() || other.prerelease.empty()) return !one.prerelease.empty();
  return std::lexicographical_compare(one.prerelease.begin(), one.prerelease.end(),
                                      other.prerelease.begin(), other.prerelease.end(),
                                      [](const auto& left, const auto& right) {
                                        return precedence_of(left) < precedence_of(right);
                                      });
}

}  // namespace

Semver Semver::parse(std::string_view text) {
  static const RE2 form(fmt::format(
      R"(({0})\.({0})\.({0})(?:-({1}(?:\.{1})*))?(?:\+{2}(?:\.{2})*)?)", "0|[1-9][0-9]*",
      "(?:0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)", "[0-9A-Za-z-]+"));
  Semver version;
  auto& [major, minor, patch] = version.numbers;
  std::string prerelease;
  if (!RE2::FullMatch(std::string(text), form, &major, &minor, &patch, &prerelease))
    throw core::Error("{} is not a semantic version", core::quote(text));
  if (!prerelease.empty()) version.prerelease = core::split(prerelease, '.');
  return version;
}

int Semver::compare(const Semver& other) const {
  return static_cast<int>(precedes(other, *this)) - static_cast<int>(precedes(*this, other));
}

}  // namespace polydra::controller::cel
