#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace polydra::core {

/// With a binary suffix where one fits exactly: "32Gi".
std::string format_quantity(std::int64_t value);

/// Nothing unless it is a whole number that fits, in any of the forms that the server returns.
std::optional<std::int64_t> parse_quantity(std::string_view text);

}  // namespace polydra::core
