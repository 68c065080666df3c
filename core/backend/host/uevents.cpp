#include "core/backend/host/uevents.hpp"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/files.hpp"

namespace polydra::core {
namespace {

// Every pod's start announces network interfaces, which would only cause needless scans.
bool concerns_hardware(std::string_view event) {
  using namespace std::string_view_literals;
  return event.find("\0SUBSYSTEM=pci\0"sv) != std::string_view::npos ||
         event.find("\0DEVNAME="sv) != std::string_view::npos;
}

}  // namespace

void listen_for_uevents(std::function<void()> on_event) {
  Fd socket(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl kernel_group{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (!socket || ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&kernel_group),
                        sizeof kernel_group) != 0) {
    throw SystemError("listen to", "the kernel's uevents");
  }
  std::thread([socket = std::move(socket), on_event = std::move(on_event)] {
    std::array<char, 4 * kib> buffer{};
    while (true) {
      const auto size = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
      if (size < 0 && errno != ENOBUFS && errno != EINTR) return;
      if (size < 0 || concerns_hardware(std::string_view(buffer.data(), size))) on_event();
    }
  }).detach();
}

}  // namespace polydra::core
