// spdlog's headers are slow to compile, so only log.cpp sees them.
#pragma once

#include <fmt/core.h>

#include <set>
#include <string>
#include <vector>

namespace polydra::core::log {

enum class Level { debug, info, warning, error };

enum class Format { text, json };

void set_level(Level level);
/// Text that goes to the journal has a priority in place of its time and level.
void set_format(Format format);

bool is_enabled(Level level);

/// What a message is about, for JSON. Text leaves them out, since the message says the same.
using Fields = std::vector<std::pair<std::string_view, std::string>>;

/// Always exactly one line, whatever the message holds.
void write(Level level, std::string_view message, const Fields& fields = {});

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  if (is_enabled(Level::debug))
    write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

/// Warns of each problem when it appears, and not again while it lasts. It is not thread-safe.
class WarningDeduper {
 public:
  void update(const std::vector<std::string>& problems);
  void update(const std::string& problem) { update(std::vector{problem}); }
  void clear() { standing_.clear(); }

 private:
  std::set<std::string> standing_;
};

}  // namespace polydra::core::log
