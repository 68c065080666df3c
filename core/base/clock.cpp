#include "core/base/clock.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <random>
#include <utility>

#include "core/base/text.hpp"

namespace polydra::core {

Duration random_up_to(Duration limit) {
  thread_local std::minstd_rand generator(std::random_device{}());
  return limit * std::uniform_int_distribution(0, 1000)(generator) / 1000;
}

Duration jittered(Duration delay) { return delay * 3 / 4 + random_up_to(delay / 2); }

bool pause_for(Duration delay, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, delay, [] { return false; });
  return !stop.stop_requested();
}

Duration Backoff::next() { return jittered(std::exchange(next_, std::min(next_ * 2, longest_))); }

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
