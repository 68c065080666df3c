// Checks that no other user could have replaced a library that is about to be loaded. The agent
// checks each backend in this way, and a backend should check what it opens with dlopen.
//
// Trusted are root, this process's user, and the owners of the running program and of the
// directories above it. Those owners can replace the program, and this check with it, so trusting
// them gives nothing away; it lets sudo run a build from a user's checkout.
#pragma once

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <string>
#include <system_error>

namespace polydra {

/// what() names the path at fault, the cause and the command that corrects it.
class Untrusted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace trust_detail {

namespace fs = std::filesystem;
using Status = struct stat;

inline std::string user_name(uid_t uid) {
  std::array<char, 4096> buffer{};
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  if (found != nullptr) return entry.pw_name;
  return uid == 0 ? "root" : std::to_string(uid);
}

struct Group {
  std::string name;
  bool has_members = true;
};

inline Group group_of(gid_t gid) {
  std::array<char, 4096> buffer{};
  group entry{};
  group* found = nullptr;
  ::getgrgid_r(gid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? Group{entry.gr_name, *entry.gr_mem != nullptr}
                          : Group{std::to_string(gid)};
}

/// Fit to paste into a shell.
inline std::string shell_word(const fs::path& path) {
  constexpr const char* plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@:";
  if (path.native().find_first_not_of(plain) == std::string::npos) return path;
  std::string word = "'";
  for (const char c : path.native()) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

inline Status status_of(const fs::path& path) {
  Status status{};
  if (::lstat(path.c_str(), &status) != 0) {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(), "cannot open " + path.native());
  }
  return status;
}

inline bool is_sticky_directory(const Status& status) {
  return S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
}

/// Empty if only the owner can write. With an access control list, the group's bits are the most
/// that any entry grants, so the mode alone shows whether a named user can write.
inline std::string other_writers(const fs::path& path, const Status& status) {
  if ((status.st_mode & S_IWOTH) != 0) return "anyone";
  if ((status.st_mode & S_IWGRP) == 0) return "";
  if (::getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0)
    return "those on its access control list";
  // Many systems give each user a group of their own, and a umask of 002. Root's group is not such
  // a one, since containers run in it by default.
  const auto [name, has_members] = group_of(status.st_gid);
  const bool is_private = status.st_gid != 0 && !has_members && name == user_name(status.st_uid);
  return is_private && S_ISDIR(status.st_mode) ? "" : "the group " + name;
}

[[noreturn]] inline void refuse(const std::string& cause, const std::string& command,
                                const fs::path& path, const Status& status) {
  const auto run = "run " + command + " " + shell_word(path);
  if (!S_ISDIR(status.st_mode)) throw Untrusted(cause + "; " + run);
  // Nobody should be told to close /tmp, or to take a home directory away, without another way.
  const auto move =
      "use a directory whose whole path only " + user_name(::geteuid()) + " can change";
  throw Untrusted(cause + "; " + (is_sticky_directory(status) ? move : run + ", or " + move));
}

inline void require_closed(const fs::path& path, const Status& status) {
  const auto writers = other_writers(path, status);
  if (writers.empty()) return;
  const auto cause = S_ISDIR(status.st_mode)
                         ? writers + " can write to the directory " + path.native()
                         : "others than its owner can write it (" + writers + ")";
  refuse(cause, "chmod go-w", path, status);
}

enum class IfMissing { fail, stop };

class Checker {
 public:
  Checker() {
    constexpr const char* program = "/proc/self/exe";
    Status status{};
    if (::stat(program, &status) == 0) users_.insert(status.st_uid);
    for (auto path = fs::read_symlink(program); path.has_relative_path();) {
      path = path.parent_path();
      if (::lstat(path.c_str(), &status) != 0) continue;
      users_.insert(status.st_uid);
      above_program_.insert(path);
    }
  }

  /// Follows the path as the kernel does, from the root down, and returns where it ends. No other
  /// user can change a step once it has passed, so the result still holds when the path is opened.
  [[nodiscard]] fs::path resolve(const fs::path& path, IfMissing if_missing) const {
    constexpr int most_links = 40;
    const auto absolute = fs::absolute(path);
    std::deque<fs::path> rest(absolute.begin(), absolute.end());
    fs::path reached;
    bool is_shared = false;
    for (int links = 0; !rest.empty();) {
      const auto name = std::move(rest.front());
      rest.pop_front();
      if (name.empty() || name == ".") continue;
      const auto next = name == ".." ? reached.parent_path() : reached / name;
      if (if_missing == IfMissing::stop && !fs::exists(fs::symlink_status(next))) break;
      const auto status = status_of(next);
      // A link cannot be edited, so its owner matters only where that may remove it.
      if (!S_ISLNK(status.st_mode) || is_shared) require_owner(next, status);
      if (S_ISLNK(status.st_mode)) {
        if (++links > most_links)
          throw std::system_error(ELOOP, std::generic_category(), "cannot open " + path.native());
        const auto target = fs::read_symlink(next);
        rest.insert(rest.begin(), target.begin(), target.end());
        continue;
      }
      // Others can add entries to a sticky directory, but cannot replace those that are not theirs.
      is_shared = is_sticky_directory(status);
      // Whoever can write to a directory above the program can replace the program as well.
      if (!is_shared && !above_program_.contains(next)) require_closed(next, status);
      reached = next;
    }
    return reached;
  }

 private:
  void require_owner(const fs::path& path, const Status& status) const {
    if (users_.contains(status.st_uid)) return;
    refuse(
        path.native() + " belongs to the user " + user_name(status.st_uid) + ", who can change it",
        (S_ISLNK(status.st_mode) ? "chown -h " : "chown ") + user_name(::geteuid()), path, status);
  }

  std::set<uid_t> users_{0, ::geteuid()};
  std::set<fs::path> above_program_;
};

}  // namespace trust_detail

/// Throws Untrusted if another user can put a file into the directory, or can redirect its path. If
/// it does not exist, no other user may be able to create it.
inline void require_trusted_directory(const std::filesystem::path& directory) {
  const auto real = trust_detail::Checker().resolve(directory, trust_detail::IfMissing::stop);
  trust_detail::require_closed(real, trust_detail::status_of(real));
}

/// Throws Untrusted if another user could have chosen what the path leads to, or can put files
/// beside it. Throws std::system_error if the path leads nowhere.
inline void require_trusted_file(const std::filesystem::path& file) {
  const auto real = trust_detail::Checker().resolve(file, trust_detail::IfMissing::fail);
  require_trusted_directory(std::filesystem::absolute(file).parent_path());
  require_trusted_directory(real.parent_path());
}

}  // namespace polydra
