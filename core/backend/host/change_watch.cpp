#include "core/backend/host/change_watch.hpp"

#include "core/backend/uevents.hpp"
#include "core/base/error.hpp"

namespace polydra::core {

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

std::map<std::string, bool> ChangeWatch::paths() {
  std::map<std::string, bool> paths;
  const std::lock_guard lock(mutex_);
  for (const auto& [path, writes] : watched_) paths[path] |= writes == PathWatcher::Writes::report;
  return paths;
}

void ChangeWatch::listen_for_uevents() {
  const std::lock_guard lock(mutex_);
  if (uevents_) return;
  uevents_ = open_uevents();
  if (!uevents_) {
    uevent_failure_ = fmt::format(
        "hot-plug is noticed only at the next poll: {}; allow the agent netlink sockets",
        SystemError("listen to", "the kernel's uevents").what());
    return;
  }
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
