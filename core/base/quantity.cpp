#include "core/base/quantity.hpp"

#include <limits>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

struct Scale {
  std::int64_t tens = 0;
  std::int64_t twos = 0;
};

std::optional<Scale> scale_of(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  constexpr auto none = std::string_view::npos;
  if (const auto place = std::string_view("num kMGTPE").find(suffix);
      suffix.size() == 1 && suffix != " " && place != none)
    return Scale{.tens = 3 * static_cast<std::int64_t>(place) - 9};
  if (const auto place = std::string_view("KMGTPE").find(suffix[0]);
      suffix.substr(1) == "i" && place != none)
    return Scale{.twos = 10 * static_cast<std::int64_t>(place) + 10};
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const auto power = parse_int(suffix.substr(suffix.substr(1).starts_with('+') ? 2 : 1));
  if (!power || *power < -40 || *power > 40) return std::nullopt;
  return Scale{.tens = *power};
}

std::optional<Quantity::Nanos> nanos_of(std::string_view unsigned_text) {
  const auto number = unsigned_text.substr(0, unsigned_text.find_first_not_of("0123456789."));
  const auto parts = split(number, '.');
  const auto digits = parse_int(join(parts, ""));
  const auto scale = scale_of(unsigned_text.substr(number.size()));
  if (!digits || !scale || parts.size() > 2) return std::nullopt;
  auto nanos = Quantity::Nanos(*digits) << scale->twos;
  auto tens = scale->tens + 9;
  if (const auto point = number.find('.'); point != std::string_view::npos)
    tens -= static_cast<std::int64_t>(number.size() - point - 1);
  for (; tens < 0; ++tens, nanos /= 10) {
    if (nanos % 10 != 0) return std::nullopt;
  }
  for (; tens > 0; --tens, nanos *= 10) Quantity::checked(nanos);
  return nanos;
}

}  // namespace

Quantity Quantity::parse(std::string_view text) {
  const bool negative = text.starts_with('-');
  const auto nanos = nanos_of(text.substr(negative || text.starts_with('+') ? 1 : 0));
  if (!nanos) throw Error("{} is not an exact quantity", quote(text));
  return checked(negative ? -*nanos : *nanos);
}

Quantity Quantity::checked(Nanos nanos) {
  constexpr Nanos limit = one * std::numeric_limits<std::int64_t>::max();
  if (nanos > limit || nanos < -limit) throw Error("a quantity is out of range");
  return {nanos};
}

std::string format_quantity(std::int64_t value) {
  std::string suffix;
  for (const char prefix : std::string_view("KMGTPE")) {
    if (value == 0 || value % 1024 != 0) break;
    value /= 1024;
    suffix = {prefix, 'i'};
  }
  return std::to_string(value) + suffix;
}

std::optional<std::int64_t> parse_quantity(std::string_view text) {
  try {
    const auto nanos = Quantity::parse(text).nanos;
    if (nanos % Quantity::one != 0) return std::nullopt;
    return static_cast<std::int64_t>(nanos / Quantity::one);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace polydra::core
