#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace polydra::core {

std::string to_base64(std::string_view bytes);

/// Returns nothing if the text is not base64. ASCII white space is skipped, and padding is
/// optional.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace polydra::core
