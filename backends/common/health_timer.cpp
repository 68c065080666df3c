#include "common/health_timer.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "common/pause.hpp"

namespace polydra::common {
namespace {

constexpr const char* setting = "health_interval_ms";
constexpr std::int64_t shortest = 100;
constexpr std::int64_t longest = 3'600'000;

}  // namespace

void HealthTimer::describe(Description out) {
  out.setting({setting, Type::integer, "2000", "How often the chips' health is read"});
}

HealthTimer::HealthTimer(Host host, std::function<bool()> has_news)
    : host_(host), has_news_(std::move(has_news)), interval_(host.int_setting(setting).value()) {
  if (interval_.count() < shortest || interval_.count() > longest) {
    throw std::runtime_error(fmt::format("the setting {} is {}; it must be from {} to {}", setting,
                                         interval_.count(), shortest, longest));
  }
}

void HealthTimer::run_while(bool has_chips) {
  if (!has_chips || host_.read_only()) {
    thread_ = {};
  } else if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (pause(interval_, stop)) glance();
    });
  }
}

void HealthTimer::glance() const {
  try {
    if (has_news_()) host_.changed();
  } catch (const std::exception&) {
    // The scan will meet the same trouble, and can report it.
    host_.changed();
  }
}

}  // namespace polydra::common
