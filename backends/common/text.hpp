// Parsing the text of kernel and configuration files. Nothing here depends on the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::common {

std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n");

/// Keeps empty parts, so there is always at least one. The parts point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string lower(std::string_view text);

/// Lower-case letters and digits, with a hyphen for anything else, as counters' names need.
std::string slug(std::string_view text);

/// Returns nothing unless all of `text` is a number that fits.
std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10);

/// The N of "<prefix>N", where N is made of digits only.
std::optional<int> number_after(std::string_view prefix, std::string_view text);

/// Untrusted text made fit for a message: in quotes, short, and printable ASCII.
std::string quote(std::string_view text);

}  // namespace polydra::common
