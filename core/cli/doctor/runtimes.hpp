// Detects container runtimes from the host's files and processes.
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

  /// The value of the first of these flags that is on its command line.
  [[nodiscard]] std::optional<std::string> flag(std::initializer_list<std::string> names) const;
  [[nodiscard]] auto containerd_config() const { return flag({"--config", "-config", "-c"}); }
};

struct Runtime {
  RuntimeKind kind;
  /// Empty if unknown.
  std::string version{};
  std::vector<Daemon> daemons{};
};

/// Makes paths comparable. /var/run becomes /run, which it links to.
fs::path normalized(const fs::path& path);

/// Where k3s or RKE2, which bring their own containerd, write its configuration.
fs::path bundled_containerd_file(const fs::path& host_root);

/// The configuration that a running containerd has read.
fs::path containerd_file_of(const Daemon& daemon, const fs::path& host_root);

/// Whether that configuration is one that k3s or RKE2 regenerates at each start.
bool is_generated(const fs::path& containerd_file);

/// The socket that the kubelet calls its runtime on. Unset unless exactly one kubelet is visible.
std::optional<fs::path> kubelet_endpoint(const fs::path& host_root);

/// Returns nothing if no program, configuration or process of the runtime is visible. If several
/// containerds run and the kubelet's can be identified, the result has only that one.
std::optional<Runtime> find_runtime(RuntimeKind kind, const fs::path& host_root);

}  // namespace polydra::core
