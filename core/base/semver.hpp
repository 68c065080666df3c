#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::core {

/// A semantic version without its build metadata, which no comparison looks at.
struct Semver {
  std::array<std::int64_t, 3> numbers{};
  std::vector<std::string> prerelease{};

  /// Throws unless the text follows Semantic Versioning 2.0.0.
  static Semver parse(std::string_view text);
  /// Returns -1, 0 or 1.
  [[nodiscard]] int compare(const Semver& other) const;
};

/// The semantic version nearest to the text: "1.2" is 1.2.0, and "1.2.3.4" is 1.2.3+4.
std::optional<std::string> to_semver(std::string_view text);

}  // namespace polydra::core
