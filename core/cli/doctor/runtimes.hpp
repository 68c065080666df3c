// Which container runtimes a machine has, as far as its files and processes show.
#pragma once

#include <ctime>

#include "core/base/files.hpp"

namespace polydra::core {

enum class RuntimeKind { containerd, crio, podman, docker };

const char* to_string(RuntimeKind kind);

struct Daemon {
  std::vector<std::string> arguments;
  /// 0 if unknown.
  std::time_t started = 0;
  /// The name of its parent process; empty if unknown.
  std::string parent{};

  /// The value of the first of these flags that it was given.
  [[nodiscard]] std::optional<std::string> flag(std::initializer_list<std::string> names) const;
};

struct Runtime {
  RuntimeKind kind;
  /// Empty if unknown.
  std::string version{};
  std::vector<Daemon> daemons{};
};

/// In one spelling, since /var/run is a link to /run.
fs::path plain_path(const fs::path& path);

/// Where k3s or RKE2, which bring their own containerd, write its configuration.
fs::path bundled_containerd_file(const fs::path& host_root);

/// The configuration that a running containerd has read.
fs::path containerd_file_of(const Daemon& daemon, const fs::path& host_root);

/// Whether that configuration is one that k3s or RKE2 writes anew at each start.
bool is_generated(const fs::path& containerd_file);

/// The socket that the kubelet calls its runtime on. Nothing unless one kubelet's process is seen.
std::optional<fs::path> kubelet_endpoint(const fs::path& host_root);

/// Nothing if neither its program, its configuration nor a process of it can be seen. Of several
/// containerds it has only the kubelet's, if that can be told.
std::optional<Runtime> find_runtime(RuntimeKind kind, const fs::path& host_root);

}  // namespace polydra::core
