#pragma once

#include "core/base/error.hpp"
#include "core/base/locks.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// A driver other than Polydra is serving under the same name.
class RivalDriver : public Error {
 public:
  explicit RivalDriver(fs::path socket)
      : Error(
            "another driver of this name is serving {}; stop it, since both would hand out the "
            "same devices",
            socket.native()),
        socket_(std::move(socket)) {}

  [[nodiscard]] const fs::path& socket() const { return socket_; }

 private:
  fs::path socket_;
};

/// One agent's pair of socket names for one driver. An agent alone has the usual names; agents that
/// overlap get numbered ones. A lock owns each pair, so dead sockets are told from live ones.
class SocketSlot {
 public:
  /// Throws RivalDriver if another is in the way.
  SocketSlot(KubernetesConfig config, std::string driver);
  ~SocketSlot() { withdraw(); }

  [[nodiscard]] fs::path dra_socket() const { return sockets_of(index_)[0]; }
  [[nodiscard]] fs::path registration_socket() const { return sockets_of(index_)[1]; }

  /// Where to bind: hidden names, so that the kubelet finds no socket before it is served.
  [[nodiscard]] std::vector<fs::path> binding_paths() const;
  /// Gives the bound sockets their names, the one that invites the kubelet last.
  void reveal();
  void withdraw();

  /// Returns false if either socket has been deleted or replaced.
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

/// A socket in a driver's directory that a program other than Polydra is serving.
std::optional<fs::path> foreign_socket(const fs::path& directory);

}  // namespace polydra::core
