#include "core/backend/uevents.hpp"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>

namespace polydra::core {

Fd open_uevents() {
  Fd socket(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl kernel_group{.nl_family = AF_NETLINK, .nl_groups = 1};
  const auto* address = reinterpret_cast<const sockaddr*>(&kernel_group);
  if (!socket || ::bind(socket.get(), address, sizeof kernel_group) != 0) return {};
  return socket;
}

// Every pod's start announces network interfaces, which would only cause needless scans.
bool next_uevent_concerns_hardware(int socket) {
  using namespace std::string_view_literals;
  std::array<char, 4 * kib> buffer{};
  const auto size = ::recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size < 0) return errno == ENOBUFS;  // Some events were lost.
  const std::string_view event(buffer.data(), size);
  return event.find("\0SUBSYSTEM=pci\0"sv) != std::string_view::npos ||
         event.find("\0DEVNAME="sv) != std::string_view::npos;
}

}  // namespace polydra::core
