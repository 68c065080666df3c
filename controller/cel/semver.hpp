#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace polydra::controller::cel {

/// A semantic version without its build metadata, which no comparison looks at.
struct Semver {
  std::array<std::int64_t, 3> numbers{};
  std::vector<std::string> prerelease{};

  /// Throws unless it follows Semantic Versioning 2.0.0.
  static Semver parse(std::string_view text);
  /// -1, 0 or 1.
  [[nodiscard]] int compare(const Semver& other) const;
};

}  // namespace polydra::controller::cel
