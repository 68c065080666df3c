#pragma once

#include <ctime>
#include <optional>
#include <string>

namespace polydra::core {

/// RFC 3339, in UTC and whole seconds.
std::string format_timestamp(std::time_t time);

/// RFC 3339, with any fraction and offset.
std::optional<std::time_t> parse_timestamp(const std::string& text);

}  // namespace polydra::core
