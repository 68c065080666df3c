#include "core/util/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "core/util/text.hpp"

namespace polydra::core::log {
namespace {

spdlog::logger& logger() {
  static auto instance = [] {
    spdlog::logger made("polydra", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum native(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels.at(static_cast<std::size_t>(level));
}

}  // namespace

void set_level(Level level) { logger().set_level(native(level)); }

void write(Level level, std::string_view message) {
  if (logger().should_log(native(level))) logger().log(native(level), printable(message, 4000));
}

void Complaints::now(const std::vector<std::string>& problems) {
  constexpr std::size_t most_shown = 20;
  std::size_t fresh = 0;
  for (const auto& problem : problems) {
    if (standing_.insert(problem).second && ++fresh <= most_shown) write(Level::warning, problem);
  }
  if (fresh > most_shown) warn("and {} more problems like those", fresh - most_shown);
  standing_ = {problems.begin(), problems.end()};
}

}  // namespace polydra::core::log
