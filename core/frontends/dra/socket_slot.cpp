#include "core/frontends/dra/socket_slot.hpp"

#include <sys/stat.h>
#include <sys/un.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr int slot_count = 8;
constexpr std::size_t longest_socket_path = sizeof(sockaddr_un::sun_path) - 1;

std::string dra_socket_name(int index) {
  return index == 0 ? "dra.sock" : fmt::format("dra-{}.sock", index);
}

std::string slot_lock_name(int index) { return fmt::format(".polydra-{}.lock", index); }

bool is_served_by_stranger(const fs::path& socket) {
  if (!is_served(socket)) return false;
  for (int index = 0; index < slot_count; ++index) {
    const auto lock_path = socket.parent_path() / slot_lock_name(index);
    if (socket.filename() != dra_socket_name(index) || !stamp_of(lock_path)) continue;
    // An agent may have closed the socket and dropped the lock since the first look.
    const auto no_agent = FileLock::try_share(lock_path);
    return no_agent && is_served(socket);
  }
  return true;
}

}  // namespace

std::optional<fs::path> foreign_socket(const fs::path& directory) {
  for (const auto& name : list_directory(directory)) {
    if (name.ends_with(".sock") && is_served_by_stranger(directory / name)) return directory / name;
  }
  return std::nullopt;
}

SocketSlot::SocketSlot(KubernetesConfig config, std::string driver)
    : config_(std::move(config)), driver_(std::move(driver)) {
  while (!(lock_ = FileLock::try_take(lock_path(index_)))) {
    if (++index_ == slot_count) throw Error("{} other agents already serve it", slot_count);
  }
  make_directories(config_.registrar_dir);
  for (const auto& paths : {sockets_of(index_), binding_paths()}) {
    for (const auto& path : paths) {
      if (path.native().size() <= longest_socket_path) continue;
      throw Error(
          "the socket path {} is longer than {} bytes; shorten kubernetes.kubelet_dir or "
          "driver_name",
          path.native(), longest_socket_path);
    }
  }
  for (const auto& socket : sockets_of(index_)) {
    if (is_served(socket)) throw RivalDriver(socket);
    remove_file(socket);
  }
}

std::vector<fs::path> SocketSlot::sockets_of(int index) const {
  // An underscore is in no driver's name, so the numbered name cannot be another driver's.
  const auto suffix = index == 0 ? "" : fmt::format("_{}", index);
  return {config_.plugins_dir / driver_ / dra_socket_name(index),
          config_.registrar_dir / fmt::format("{}{}-reg.sock", driver_, suffix)};
}

fs::path SocketSlot::lock_path(int index) const {
  return config_.plugins_dir / driver_ / slot_lock_name(index);
}

std::vector<fs::path> SocketSlot::binding_paths() const {
  auto paths = sockets_of(index_);
  for (auto& path : paths) path.replace_filename("." + path.stem().native());
  return paths;
}

void SocketSlot::reveal() {
  const auto bound = binding_paths();
  const auto sockets = sockets_of(index_);
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    inodes_[sockets[i]] = stamp_of(bound[i]).value_or(FileStamp()).inode;
    if (::chmod(bound[i].c_str(), 0600) != 0 ||
        ::rename(bound[i].c_str(), sockets[i].c_str()) != 0) {
      throw SystemError("create", sockets[i].native());
    }
  }
}

void SocketSlot::withdraw() {
  for (const auto& socket : {registration_socket(), dra_socket()}) {
    if (is_ours(socket)) ::unlink(socket.c_str());
  }
  inodes_.clear();
}

bool SocketSlot::is_ours(const fs::path& socket) const {
  const auto stamp = stamp_of(socket);
  return stamp && inodes_.contains(socket) && inodes_.at(socket) == stamp->inode;
}

bool SocketSlot::is_intact() const {
  return is_ours(dra_socket()) && is_ours(registration_socket());
}

bool SocketSlot::sweep_others() const {
  bool alive = false;
  for (int index = 0; index < slot_count; ++index) {
    const auto sockets = sockets_of(index);
    if (index == index_ || (!stamp_of(sockets[0]) && !stamp_of(sockets[1]))) continue;
    const auto abandoned = FileLock::try_take(lock_path(index));
    alive = alive || !abandoned;
    if (!abandoned || is_served(sockets[0])) continue;
    remove_file(sockets[1]);
    remove_file(sockets[0]);
  }
  return alive;
}

}  // namespace polydra::core
