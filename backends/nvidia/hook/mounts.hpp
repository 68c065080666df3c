// The mounts of the container's namespace, as /proc shows them on any kernel.
#pragma once

#include "nvidia/hook/system.hpp"

namespace polydra::nvidia::hook {

/// Tells mounts apart, which st_dev cannot: a volume may be on the image's own filesystem.
std::string mount_id(const Descriptor& file);

struct Mount {
  std::string parent_id;
  std::string source;  ///< The device, and the directory in it.
  std::string point;
  bool is_writable = false;
  bool is_shared = false;  ///< What is mounted on it also appears elsewhere, perhaps on the host.
};

class MountTable {
 public:
  /// Gives an empty mount for one that is out of sight.
  [[nodiscard]] Mount find(const std::string& id) const;

 private:
  std::string text_ = "\n" + read_trusted("/proc/self/mountinfo");
};

}  // namespace polydra::nvidia::hook
