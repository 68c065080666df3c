#include "core/base/quantity.hpp"

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::string_view binary_prefixes = "KMGTPE";
constexpr std::string_view decimal_prefixes = "kMGTPE";

std::optional<std::int64_t> scaled(std::int64_t value, std::int64_t base, std::int64_t power) {
  if (power < 0 || power > 18) return std::nullopt;
  for (; power > 0; --power) {
    if (__builtin_mul_overflow(value, base, &value)) return std::nullopt;
  }
  return value;
}

std::int64_t power_of(std::string_view prefixes, char prefix) {
  const auto position = prefixes.find(prefix);
  return position == std::string_view::npos ? -1 : static_cast<std::int64_t>(position) + 1;
}

}  // namespace

std::string format_quantity(std::int64_t value) {
  std::string suffix;
  for (const char prefix : binary_prefixes) {
    if (value == 0 || value % 1024 != 0) break;
    value /= 1024;
    suffix = {prefix, 'i'};
  }
  return std::to_string(value) + suffix;
}

std::optional<std::int64_t> parse_quantity(std::string_view text) {
  const auto digits = text.substr(0, text.find_first_not_of("-0123456789"));
  const auto suffix = text.substr(digits.size());
  const auto number = parse_int(digits);
  if (!number || suffix.empty()) return number;
  if (suffix.size() == 1) return scaled(*number, 1000, power_of(decimal_prefixes, suffix[0]));
  if (suffix.substr(1) == "i") return scaled(*number, 1024, power_of(binary_prefixes, suffix[0]));
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  return scaled(*number, 10, parse_int(suffix.substr(1)).value_or(-1));
}

}  // namespace polydra::core
