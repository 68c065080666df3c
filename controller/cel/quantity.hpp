#pragma once

#include <string_view>

namespace polydra::controller::cel {

/// A Kubernetes quantity, exactly. The agent's parser knows only whole numbers.
struct Quantity {
  __extension__ using Nanos = __int128;
  static constexpr Nanos one = 1'000'000'000;

  Nanos nanos = 0;

  /// Throws also where Kubernetes would round or cap it.
  static Quantity parse(std::string_view text);
  /// Throws beyond the range of 64 bits.
  static Quantity checked(Nanos nanos);
};

}  // namespace polydra::controller::cel
