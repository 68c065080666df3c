#include "nvidia/hook/image.hpp"

#include <dirent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <climits>
#include <ctime>
#include <memory>

namespace polydra::nvidia::hook {
namespace {

/// How an image is laid out or mounted is its owner's choice, and such a container may well work
/// without us. A full or failing disk is a fault that someone must hear of.
[[noreturn]] void fail_in_image(const char* action, const std::string& path) {
  for (const int choice :
       {EROFS, EACCES, EPERM, ENOENT, ENOTDIR, EISDIR, ELOOP, ENAMETOOLONG, EOVERFLOW}) {
    if (errno == choice) throw Skipped(errno_message(action, path));
  }
  throw std::runtime_error(errno_message(action, path));
}

mode_t type_of(const Descriptor& directory, const char* name = "") {
  struct stat status {};
  ::fstatat(directory.get(), name, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
  return status.st_mode & S_IFMT;
}

std::string link_target(const Descriptor& link, const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const auto size = ::readlinkat(link.get(), "", target.data(), target.size());
  if (size < 0) fail_in_image("follow", path);
  return {target.data(), static_cast<std::size_t>(size)};
}

/// The remount stays in our own namespace, so the container's root is never writable.
Descriptor writable_view(const Descriptor& root) {
  struct statvfs filesystem {};
  // The working directory moves to the new namespace, which a descriptor does not.
  if (::fstatvfs(root.get(), &filesystem) != 0 || ::fchdir(root.get()) != 0 ||
      ::unshare(CLONE_NEWNS) != 0 ||
      // A user namespace may not drop these three flags.
      ::mount(nullptr, ".", nullptr,
              MS_REMOUNT | MS_BIND | (filesystem.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC)),
              nullptr) != 0)
    throw Skipped(errno_message("write to", "the container's read-only root"));
  return Descriptor(::open(".", O_PATH | O_DIRECTORY));
}

/// A runtime binds the root filesystem on itself, so the mount below is as the engine provided it.
Descriptor image_root(const Descriptor& root, bool is_read_only, const MountTable& mounts) {
  const auto id = mount_id(root);
  if (id != mount_id(Descriptor(::openat(root.get(), "..", O_PATH)))) {
    const auto top = mounts.find(id);
    const auto below = mounts.find(top.parent_id);
    if (top.point == below.point && top.source != below.source)
      throw Skipped("a volume is mounted on the container's root");
    // runc makes the root read-only after the hooks, but crun may do so before.
    if (is_read_only && !top.is_writable && below.is_writable) return writable_view(root);
  }
  return Descriptor(::dup(root.get()));
}

}  // namespace

Image::Image(const Descriptor& root, bool is_read_only, const MountTable& mounts)
    : root_(image_root(root, is_read_only, mounts)), mount_(mount_id(root_)) {}

Descriptor Image::child(const Descriptor& directory, const std::string& name,
                        const std::string& path, Missing missing) const {
  Descriptor found(::openat(directory.get(), name.c_str(), O_PATH | O_NOFOLLOW));
  if (!found && errno == ENOENT && missing == Missing::create_directory) {
    if (::mkdirat(directory.get(), name.c_str(), 0755) != 0 && errno != EEXIST)
      fail_in_image("create", path);
    return child(directory, name, path, Missing::accept);
  }
  if (!found && errno != ENOENT && errno != ENOTDIR) fail_in_image("open", path);
  if (found && mount_id(found) != mount_) throw Skipped(path + " is in a volume or another mount");
  return found;
}

/// Gives an O_PATH descriptor, or an invalid one and errno if the path leads nowhere.
Descriptor Image::resolve(const std::string& path, Missing missing) const {
  constexpr int most_steps = 128;
  // ".." goes back along this trail, and so can never pass the root.
  std::vector<Descriptor> trail;
  const auto here = [&]() -> const Descriptor& { return trail.empty() ? root_ : trail.back(); };
  auto rest = path;
  for (int step = 0; step < most_steps; ++step) {
    rest.erase(0, rest.find_first_not_of('/'));
    if (rest.empty()) return Descriptor(::dup(here().get()));
    const auto name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size());
    if (name == ".." && !trail.empty()) trail.pop_back();
    if (name == ".." || name == ".") continue;
    auto next = child(here(), name, path, missing);
    if (!next) return next;
    if (type_of(next) == S_IFLNK) {
      rest.insert(0, link_target(next, path));
      if (rest.starts_with('/')) trail.clear();
    } else {
      trail.push_back(std::move(next));
    }
  }
  errno = ELOOP;
  return Descriptor(-1);
}

Descriptor Image::open(const std::string& path) const {
  const auto found = resolve(path, Missing::accept);
  if (!found || type_of(found) != S_IFREG) return Descriptor(-1);
  Descriptor file(::open(path_of(found).c_str(), O_RDONLY | O_NONBLOCK));
  if (!file) fail_in_image("read", path);
  return file;
}

std::optional<std::string> Image::read(const std::string& path, std::size_t most) const {
  const auto file = open(path);
  return file ? std::optional(read_start(file, most, path)) : std::nullopt;
}

std::vector<Image::Name> Image::list(const std::string& directory) const {
  const auto found = resolve(directory, Missing::accept);
  if (!found || type_of(found) != S_IFDIR) return {};
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(path_of(found).c_str()), ::closedir);
  if (!stream) fail_in_image("list", directory);
  std::vector<Name> names;
  while (names.size() < most_names) {
    const auto* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    names.push_back({entry->d_name, entry->d_type == DT_UNKNOWN
                                        ? type_of(found, entry->d_name) == S_IFREG
                                        : entry->d_type == DT_REG});
  }
  return names;
}

void Image::replace(const std::string& path, std::string_view content) const {
  if (read(path, content.size() + 1) == content) return;
  const auto slash = path.rfind('/');
  const auto directory = resolve(path.substr(0, slash), Missing::create_directory);
  if (!directory) fail_in_image("write", path);
  // The image cannot have taken this name, nor can a container that shares the directory.
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  const auto draft = ".polydra-" + std::to_string(now.tv_sec) + std::to_string(now.tv_nsec);
  const Descriptor file(
      ::openat(directory.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0644));
  if (!file) fail_in_image("write", path);
  if (write_whole(file, content) &&
      ::renameat(directory.get(), draft.c_str(), directory.get(), &path[slash + 1]) == 0)
    return;
  const int cause = errno;
  ::unlinkat(directory.get(), draft.c_str(), 0);
  errno = cause;
  fail_in_image("write", path);
}

}  // namespace polydra::nvidia::hook
