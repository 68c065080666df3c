#include "tpu/log_dirs.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cerrno>
#include <polydra/common/files.hpp>
#include <polydra/common/text.hpp>
#include <stdexcept>

#include "tpu/rules/checkpoint.hpp"

namespace polydra::tpu {
namespace {

namespace fs = std::filesystem;
using common::Descriptor;
using common::throw_errno;

constexpr mode_t parent_mode = 0755;
// Containers run as any user.
constexpr mode_t dir_mode = 01777;

[[noreturn]] void reject_log_dir(const fs::path& path, const std::string& why) {
  throw std::runtime_error(
      fmt::format("{} cannot hold TPU logs, because {}; remove it, or set log_dir in "
                  "[backends.tpu] to another directory",
                  path.string(), why));
}

struct OpenDir {
  Descriptor descriptor;
  mode_t mode;
};

OpenDir open_own_dir(const fs::path& path) {
  Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!directory && (errno == ELOOP || errno == ENOTDIR))
    reject_log_dir(path, "it is a link or a file");
  struct stat status {};
  if (!directory || ::fstat(directory.get(), &status) != 0)
    throw_errno("open the log directory", path);
  if (status.st_uid != 0 && status.st_uid != ::geteuid()) {
    reject_log_dir(path, fmt::format("it belongs to user {}", status.st_uid));
  }
  return {std::move(directory), status.st_mode & 07777};
}

OpenDir make_own_dir(const fs::path& path) {
  if (::mkdir(path.c_str(), parent_mode) != 0 && errno != EEXIST) {
    throw_errno("create the log directory", path);
  }
  return open_own_dir(path);
}

void set_mode(const OpenDir& directory, mode_t mode, const fs::path& path) {
  if (directory.mode != mode && ::fchmod(directory.descriptor.get(), mode) != 0) {
    throw_errno("set the mode of", path);
  }
}

// No runtime relabels the source of a CDI or device plugin mount, and SELinux keeps containers from
// writing to the label that a directory inherits in /tmp.
void label_for_containers(const OpenDir& directory) {
  constexpr const char* attribute = "security.selinux";
  constexpr std::string_view shared = "system_u:object_r:container_file_t:s0";
  if (::fgetxattr(directory.descriptor.get(), attribute, nullptr, 0) <= 0) return;
  // A policy without that type refuses it, which must not keep a pod from its chips.
  ::fsetxattr(directory.descriptor.get(), attribute, shared.data(), shared.size(), 0);
}

}  // namespace

// In a container the parent may be a mount, which cannot be made again once the node has removed
// it. systemd-tmpfiles spares a directory that is locked, however old.
LogDirs::LogDirs(fs::path parent)
    : parent_(std::move(parent)),
      in_use_(::open(parent_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) {
  if (in_use_) ::flock(in_use_.get(), LOCK_SH | LOCK_NB);
}

fs::path LogDirs::path_of(const std::string& holder) const {
  if (!is_holder_id(holder)) {
    throw std::runtime_error(
        fmt::format("the holder {} is not made of up to 64 letters, digits and hyphens",
                    common::quote(holder)));
  }
  return parent_ / holder;
}

void LogDirs::create(const std::string& holder) const {
  const auto path = path_of(holder);
  fs::create_directories(parent_.parent_path());
  const auto parent = make_own_dir(parent_);
  // Without the sticky bit, whoever can write here could swap our directory for a link.
  if ((parent.mode & (S_IWGRP | S_IWOTH)) != 0) set_mode(parent, parent.mode | S_ISVTX, parent_);
  const auto directory = make_own_dir(path);
  set_mode(directory, dir_mode, path);
  label_for_containers(directory);
}

void LogDirs::remove(const std::string& holder) const {
  const auto path = path_of(holder);
  std::error_code unknown;
  if (fs::symlink_status(path, unknown).type() == fs::file_type::not_found) return;
  open_own_dir(parent_);
  fs::remove_all(path);
}

}  // namespace polydra::tpu
