#include "controller/objects/basics.hpp"

#include "core/base/clock.hpp"

namespace polydra::controller {

TextMap text_map_of(const Json& object, std::string_view key) {
  TextMap texts;
  for (const auto& [name, value] : members_of(object, key)) {
    if (value.is_string()) texts[name] = value.get<std::string>();
  }
  return texts;
}

std::optional<std::int64_t> int_of(const Json& object, std::string_view key) {
  const auto& value = member(object, key);
  return value.is_number_integer() ? std::optional(value.get<std::int64_t>()) : std::nullopt;
}

bool bool_of(const Json& object, std::string_view key, bool fallback) {
  const auto& value = member(object, key);
  return value.is_boolean() ? value.get<bool>() : fallback;
}

std::optional<std::time_t> time_of(const Json& object, std::string_view key) {
  return core::parse_timestamp(text_of(object, key));
}

std::time_t wall_time() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

TimePoint steady_time(std::time_t time) {
  constexpr std::time_t day = 86'400;
  const auto now = wall_time();
  const auto near = std::chrono::system_clock::from_time_t(std::clamp(time, now - day, now + day));
  return after(near - std::chrono::system_clock::now());
}

}  // namespace polydra::controller
