#include "nvidia/hook/params.hpp"

#include <sys/mount.h>
#include <sys/stat.h>

namespace polydra::nvidia::hook {
namespace {

constexpr unsigned long inert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

Descriptor subdirectory(const Descriptor& parent, const char* name) {
  return Descriptor(::openat(parent.get(), name, O_PATH | O_DIRECTORY | O_NOFOLLOW));
}

Descriptor params_in(const Descriptor& directory) {
  return Descriptor(::openat(directory.get(), "params", O_PATH | O_NOFOLLOW));
}

bool bind_copy(const Descriptor& scratch, const std::string& text, const Descriptor& target) {
  const Descriptor copy(::openat(scratch.get(), "params", O_WRONLY | O_CREAT | O_EXCL, 0444));
  return copy && write_whole(copy, text) &&
         ::mount(path_of(copy).c_str(), path_of(target).c_str(), nullptr, MS_BIND, nullptr) == 0;
}

}  // namespace

void cover_params(const Descriptor& root, const MountTable& mounts) {
  const std::string path = "/proc/driver/nvidia/params";
  const auto drivers = subdirectory(subdirectory(root, "proc"), "driver");
  const auto directory = subdirectory(drivers, "nvidia");
  const auto params = params_in(directory);
  struct stat status {};
  if (::fstat(params.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const Descriptor file(::open(path_of(params).c_str(), O_RDONLY | O_NONBLOCK));
  if (!file) throw Skipped(errno_message("read", path));
  auto text = read_start(file, std::size_t{64} << 10, path);
  constexpr std::string_view setting = "\nModifyDeviceFiles: 1\n";
  const auto start = ("\n" + text).find(setting);
  if (start == std::string::npos) return;
  text[text.find('1', start)] = '0';
  if (mounts.find(mount_id(directory)).is_shared || mounts.find(mount_id(params)).is_shared)
    throw Skipped(path + " is in a shared mount");

  // The copy needs a filesystem. One that is mounted here for a moment leaves nothing in the image.
  if (::mount("tmpfs", path_of(directory).c_str(), "tmpfs", inert, "size=128k") != 0)
    throw Skipped(errno_message("cover", path));
  const auto scratch = subdirectory(drivers, "nvidia");
  const auto failure = bind_copy(scratch, text, params) ? "" : errno_message("cover", path);
  if (::umount2(path_of(scratch).c_str(), MNT_DETACH) != 0)
    throw std::runtime_error(errno_message("unmount the tmpfs on", "/proc/driver/nvidia"));
  if (!failure.empty()) throw Skipped(failure);
  if (::mount(nullptr, path_of(params_in(directory)).c_str(), nullptr,
              MS_REMOUNT | MS_BIND | MS_RDONLY | inert, nullptr) != 0)
    throw Skipped(errno_message("write-protect", path));
}

}  // namespace polydra::nvidia::hook
