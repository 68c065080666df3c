// Runs another program for a command that a person has typed. Unlike a child of the agent, it stays
// in the caller's process group, so that Ctrl-C ends it too.
#pragma once

#include "core/base/process.hpp"

namespace polydra::core {

enum class Streams {
  /// It has no input, and its standard error is captured too.
  captured,
  /// It shares the caller's standard input and standard error.
  terminal,
};

struct Captured {
  std::string output{};
  std::string errors{};
  /// As a shell gives it, so 128 plus the number of a fatal signal.
  int status = 0;
};

/// Throws SystemError if the program cannot be started, and Error if it overruns the deadline or
/// prints over 64 MiB.
Captured capture(const Command& command, TimePoint deadline, Streams streams = Streams::captured);

/// The last line of its standard error, or else how it ended.
std::string complaint_of(const Captured& captured);

}  // namespace polydra::core
