#pragma once

#include "core/config/config.hpp"
#include "core/util/locks.hpp"

namespace polydra::core {

/// One agent's pair of socket names for one driver. An agent alone has the usual names; agents that
/// overlap get numbered ones. A lock owns each pair, so dead sockets are told from live ones.
class SocketSlot {
 public:
  /// Throws if a driver other than Polydra is serving under this name.
  SocketSlot(KubernetesConfig config, std::string driver);
  ~SocketSlot() { withdraw(); }

  [[nodiscard]] fs::path dra_socket() const { return sockets_of(index_)[0]; }
  [[nodiscard]] fs::path registration_socket() const { return sockets_of(index_)[1]; }

  /// Where to bind: hidden names, since gRPC unlinks its paths whoever has them by then.
  [[nodiscard]] std::vector<fs::path> binding_paths() const;
  /// Gives the bound sockets their names, the one that invites the kubelet last.
  void reveal();
  void withdraw();

  /// False if either socket has been deleted or replaced.
  [[nodiscard]] bool is_intact() const;
  /// Removes the sockets of agents that were killed. Returns whether another is alive.
  [[nodiscard]] bool sweep_others() const;

 private:
  [[nodiscard]] std::vector<fs::path> sockets_of(int index) const;
  [[nodiscard]] fs::path lock_path(int index) const;
  [[nodiscard]] bool is_ours(const fs::path& socket) const;

  const KubernetesConfig config_;
  const std::string driver_;
  int index_ = 0;
  std::optional<FileLock> lock_;
  std::map<fs::path, std::uint64_t> inodes_;
};

}  // namespace polydra::core
