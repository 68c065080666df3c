#pragma once

#include <sys/types.h>

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/files.hpp"

namespace polydra::core {

struct Command {
  std::vector<std::string> arguments;
  /// "NAME=value", winning over this process's own.
  std::vector<std::string> environment{};
};

/// Starts the command in a process group of its own, with `channel` as descriptor `as`.
pid_t spawn(const Command& command, const Fd& channel, int as);

struct Exit {
  /// How it ended, unless with status 0.
  std::optional<std::string> failure{};
  /// The signal that it died of, or 0.
  int signal = 0;
};

/// Ends the process and its group, and waits for it.
Exit kill_and_reap(pid_t pid);

struct Ending {
  std::string output;
  /// How it ended, unless with status 0.
  std::optional<std::string> failure;
};

/// Throws if the command overruns the deadline or prints too much.
Ending run_to_end(const Command& command, TimePoint deadline, const std::stop_token& stop);

/// The command's standard output. Throws if it fails, overruns the deadline or prints too much.
std::string output_of(const Command& command, TimePoint deadline, const std::stop_token& stop);

std::string host_name();

/// Returns nothing if the variable is unset or empty, since charts pass unset values as empty ones.
std::optional<std::string> environment_variable(const std::string& name);

}  // namespace polydra::core
