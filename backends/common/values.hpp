// How messages show a value that the hardware, the kernel or the platform has reported.
#pragma once

#include <polydra/common/text.hpp>

namespace polydra::common {

/// Leaves a number, a time or a single word bare, since a bug report's bundle hides what is quoted.
inline std::string quote_unless_plain(std::string_view text) {
  constexpr std::size_t longest = 40;
  constexpr std::string_view plain =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-+.:";
  const bool is_plain = !text.empty() && text.size() <= longest &&
                        text.find_first_not_of(plain) == std::string_view::npos;
  return is_plain ? std::string(text) : quote(text);
}

}  // namespace polydra::common
