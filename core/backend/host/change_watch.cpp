#include "core/backend/host/change_watch.hpp"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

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

}  // namespace

ChangeWatch::ChangeWatch(Channel& channel)
    : channel_(channel), watcher_([this](const auto& shortage) {
        watch_shortage_.set(shortage);
        announce();
      }) {}

void ChangeWatch::wait_for_call() {
  while (true) {
    std::unique_lock lock(mutex_);
    std::array<pollfd, 2> sources{{{host_channel_fd, POLLIN, 0}, {uevents_.get(), POLLIN, 0}}};
    lock.unlock();
    watcher_.wait(sources);
    if (sources[1].revents != 0 && next_uevent_concerns_hardware(sources[1].fd)) announce();
    if (sources[0].revents != 0) return;
  }
}

void ChangeWatch::watch(const std::string& path, PathWatcher::Writes writes) {
  const std::lock_guard lock(mutex_);
  if (watched_.emplace(path, writes).second)
    watcher_.add(path, writes, [this](const std::string&) { announce(); });
}

void ChangeWatch::listen_for_uevents() {
  const std::lock_guard lock(mutex_);
  if (uevents_) return;
  Fd socket(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl kernel_group{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (!socket || ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&kernel_group),
                        sizeof kernel_group) != 0) {
    uevent_failure_ = fmt::format(
        "hot-plug is noticed only at the next poll: {}; allow the agent netlink sockets",
        SystemError("listen to", "the kernel's uevents").what());
    return;
  }
  uevents_ = std::move(socket);
  uevent_failure_.reset();
  watcher_.interrupt();
}

void ChangeWatch::announce() {
  if (!announced_.exchange(true)) channel_.send({MessageKind::changed});
}

std::vector<std::string> ChangeWatch::degradations() {
  std::vector<std::string> causes;
  const std::lock_guard lock(mutex_);
  for (const auto& cause : {watch_shortage_.get(), uevent_failure_}) {
    if (cause) causes.push_back(*cause);
  }
  return causes;
}

}  // namespace polydra::core
