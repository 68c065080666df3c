// Parsing the text of kernel and configuration files. Nothing here depends on the locale.
#pragma once

#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace polydra::common {
namespace detail {

template <class Integer>
std::optional<Integer> parse_whole(std::string_view text, int base) {
  Integer value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace detail

inline std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n") {
  const auto first = text.find_first_not_of(characters);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(characters) - first + 1);
}

/// Keeps empty parts, so there is always at least one. The parts point into `text`.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

inline std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

/// Lower-case letters and digits, with a hyphen for anything else, as counters' names need.
inline std::string slug(std::string_view text) {
  auto result = lower(text);
  for (char& c : result) {
    if ((c < 'a' || c > 'z') && (c < '0' || c > '9')) c = '-';
  }
  return std::string(trim(result, "-"));
}

/// Returns nothing unless all of `text` is a number that fits.
inline std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10) {
  return detail::parse_whole<std::int64_t>(text, base);
}

/// As parse_integer, for ids that use all 64 bits.
inline std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10) {
  return detail::parse_whole<std::uint64_t>(text, base);
}

/// The N of "<prefix>N", where N is made of digits only.
inline std::optional<int> number_after(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  text.remove_prefix(prefix.size());
  const auto value = parse_integer(text);
  if (!value || text.starts_with('-') || *value > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  return static_cast<int>(*value);
}

/// Untrusted text made fit for a message: in quotes, short, and printable ASCII.
inline std::string quote(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string result = "\"";
  for (const char c : text.substr(0, longest)) result += c >= ' ' && c <= '~' ? c : '?';
  return result + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace polydra::common
