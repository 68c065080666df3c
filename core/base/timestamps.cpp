#include "core/base/timestamps.hpp"

#include <array>

#include "core/base/text.hpp"

namespace polydra::core {

std::string format_timestamp(std::time_t time) {
  std::tm parts{};
  ::gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::optional<std::time_t> parse_timestamp(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || is_digit(*rest)) ++rest;
  if (::strptime(rest, "%z", &parts) == nullptr) return std::nullopt;
  const auto offset = parts.tm_gmtoff;
  return ::timegm(&parts) - offset;
}

}  // namespace polydra::core
