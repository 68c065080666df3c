// Characters that word processors, web pages and chat programs put in place of ASCII.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace polydra::core {

struct Lookalike {
  enum class Kind { space, invisible, quote, dash, colon, ellipsis };

  Kind kind;
  /// Such as "a no-break space (U+00A0); replace it with a space".
  std::string advice;
};

/// Returns null if the character is none of them.
const Lookalike* find_lookalike(std::uint32_t code);

/// The first one in the text, or null.
const Lookalike* first_lookalike(std::string_view text);

}  // namespace polydra::core
