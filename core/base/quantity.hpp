#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace polydra::core {

/// A Kubernetes quantity, such as "1.5Gi" or "500m", held exactly.
struct Quantity {
  __extension__ using Nanos = __int128;
  static constexpr Nanos one = 1'000'000'000;

  Nanos nanos = 0;

  /// Throws at bad syntax, and also where Kubernetes would round or cap the value.
  static Quantity parse(std::string_view text);
  /// Throws if the whole part does not fit in 64 bits.
  static Quantity checked(Nanos nanos);
};

/// Uses a binary suffix where one fits exactly: "32Gi".
std::string format_quantity(std::int64_t value);

/// Returns nothing unless the text is a quantity whose value is a whole number.
std::optional<std::int64_t> parse_quantity(std::string_view text);

}  // namespace polydra::core
