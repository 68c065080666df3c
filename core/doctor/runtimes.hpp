// Which container runtimes a machine has, as far as its files and processes show.
#pragma once

#include <ctime>

#include "core/util/files.hpp"

namespace polydra::core {

enum class RuntimeKind { containerd, crio, podman, docker };

const char* to_string(RuntimeKind kind);

struct Daemon {
  std::vector<std::string> arguments;
  /// 0 if unknown.
  std::time_t started = 0;

  /// The value of the first of these flags that it was given.
  [[nodiscard]] std::optional<std::string> flag(std::initializer_list<std::string> names) const;
};

struct Runtime {
  RuntimeKind kind;
  /// Empty if unknown.
  std::string version{};
  std::vector<Daemon> daemons{};
};

/// Nothing if neither its program, its configuration nor a process of it can be seen.
std::optional<Runtime> find_runtime(RuntimeKind kind, const fs::path& host_root);

}  // namespace polydra::core
