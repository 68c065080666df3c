#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace polydra::core {

/// The semantic version nearest to the text: "1.2" is 1.2.0, and "1.2.3.4" is 1.2.3+4.
std::optional<std::string> to_semver(std::string_view text);

}  // namespace polydra::core
