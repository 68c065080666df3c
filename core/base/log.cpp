#include "core/base/log.hpp"

#include <fmt/chrono.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <chrono>

#include "core/base/json.hpp"
#include "core/base/process.hpp"
#include "core/base/text.hpp"

namespace polydra::core::log {
namespace {

spdlog::logger& logger() {
  static auto instance = [] {
    spdlog::logger made("polydra", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  return instance;
}

spdlog::level::level_enum native(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels.at(static_cast<std::size_t>(level));
}

std::atomic<Format> current_format = Format::text;

// The variable is inherited, so it counts only if it names this very stream.
bool writes_to_journal() {
  struct stat stream {};
  return ::fstat(STDERR_FILENO, &stream) == 0 &&
         environment_variable("JOURNAL_STREAM") ==
             fmt::format("{}:{}", stream.st_dev, stream.st_ino);
}

std::string current_time() {
  const auto now = std::chrono::system_clock::now();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(now)),
                     now.time_since_epoch() / 1ms % 1000);
}

std::string line_for(Level level, const std::string& message, const Fields& fields) {
  constexpr std::array names{"debug", "info", "warning", "error"};
  constexpr std::array priorities{"<7>", "<6>", "<4>", "<3>"};
  static const bool journal = writes_to_journal();
  const auto index = static_cast<std::size_t>(level);
  const std::string priority = journal ? priorities.at(index) : "";
  if (current_format == Format::text) {
    return journal ? priority + message
                   : fmt::format("{} {} {}", current_time(), names.at(index), message);
  }
  auto line = fmt::format(R"({}{{"time":"{}","level":"{}","message":{})", priority, current_time(),
                          names.at(index), to_text(message));
  for (const auto& [name, value] : fields) {
    line += fmt::format(R"(,"{}":{})", name, to_text(printable(value)));
  }
  return line + '}';
}

}  // namespace

void set_format(Format format) { current_format = format; }

void set_level(Level level) { logger().set_level(native(level)); }

bool is_enabled(Level level) { return logger().should_log(native(level)); }

void write(Level level, std::string_view message, const Fields& fields) {
  if (!is_enabled(level)) return;
  logger().log(native(level), line_for(level, printable(message, 4000), fields));
}

void WarningDeduper::update(const std::vector<std::string>& problems) {
  constexpr std::size_t most_shown = 20;
  std::size_t fresh = 0;
  for (const auto& problem : problems) {
    if (standing_.insert(problem).second && ++fresh <= most_shown) write(Level::warning, problem);
  }
  if (fresh > most_shown) warn("and {} more problems like those", fresh - most_shown);
  standing_ = {problems.begin(), problems.end()};
}

}  // namespace polydra::core::log
