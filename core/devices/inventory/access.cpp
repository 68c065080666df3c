#include "core/devices/inventory/access.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

// In the order of their numbers.
constexpr std::string_view capability_names =
    "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE "
    "NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO "
    "SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME "
    "SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG "
    "WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";

bool has_capability(std::ptrdiff_t number) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets.at(CAP_TO_INDEX(number)).effective & CAP_TO_MASK(number)) != 0;
}

std::optional<std::string> lacking_capability(const std::string& capability,
                                              const std::string& purpose) {
  const auto names = split(capability_names, ' ');
  const auto name = std::ranges::find(names, between(capability, "CAP_", "").value_or(""));
  if (name == names.end())
    return fmt::format("it needs {}, which is not a capability like CAP_MKNOD", quote(capability));
  if (has_capability(name - names.begin())) return std::nullopt;
  return fmt::format(
      "it lacks the capability {0} ({1}); run it as root, and add {0} to the service's "
      "CapabilityBoundingSet, or {2} to the pod's securityContext.capabilities",
      capability, purpose, *name);
}

}  // namespace

std::optional<std::string> unmet(const Need& need, const fs::path& host_root) {
  const auto purpose = printable(need.purpose, 200);
  if (need.access == Need::Access::capability) return lacking_capability(need.what, purpose);
  const bool is_device = need.access == Need::Access::device;
  const auto path = host_root / fs::path(need.what).relative_path();
  // This asks the device cgroup too, and does not open the device.
  if (::faccessat(AT_FDCWD, path.c_str(), is_device ? R_OK | W_OK : W_OK, AT_EACCESS) == 0)
    return std::nullopt;
  const int cause = errno;
  if (cause == ENOENT || cause == ENOTDIR) return std::nullopt;
  return fmt::format(
      "it may not {} {} ({}): {}; run it as root, and {}", is_device ? "open" : "write to",
      printable(need.what, 200), purpose, std::generic_category().message(cause),
      is_device ? "add the device to the service's DeviceAllow, or make the pod privileged"
                : "add the path to the service's ReadWritePaths, or mount it writable in the pod");
}

}  // namespace polydra::core
