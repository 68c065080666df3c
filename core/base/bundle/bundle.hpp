// The contents of a bug report, which the agent's command and the kubectl plugin both collect.
#pragma once

#include <ctime>
#include <functional>

#include "core/base/json.hpp"

namespace polydra::core {

/// How many of the latest lines of each log a bundle has.
inline constexpr int bundle_log_lines = 10'000;

/// It holds everything as it was found. Only bundle_files takes names out, and from all of it, so
/// that no part can be added and forgotten.
struct Bundle {
  /// Both are by path in the archive.
  std::map<std::string, Json> documents{};
  TextMap logs{};
  /// What could not be collected, and why.
  std::vector<std::string> missing{};

  /// The texts that backends were built with, one to a line.
  std::string backend_messages{};
  /// Texts about the hardware and the software, whose words may stay.
  std::vector<std::string> facts{};
  /// The kind of each name or value to hide that no field of a document has.
  TextMap names{};

  /// Adds each key and each string in the value to `facts`.
  void add_facts(const Json& value);
  /// If `step` throws, that part is listed as missing.
  void collect(const std::string& part, const std::function<void()>& step);
};

/// The form in which an agent gives its part to the plugin. Fields are only ever added.
Json agent_part_json(const Bundle& bundle);
void add_agent_part(Bundle& bundle, const Json& part);

/// The files of the archive by path, redacted, with a README. `messages` is own_messages().
TextMap bundle_files(const Bundle& bundle, std::string_view messages, std::time_t time);

}  // namespace polydra::core
