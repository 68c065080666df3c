#include "core/util/path_watcher.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <array>

#include "core/util/error.hpp"

namespace polydra::core {
namespace {

constexpr std::uint32_t naming = IN_CREATE | IN_DELETE | IN_MOVE | IN_MASK_ADD;

}  // namespace

PathWatcher::PathWatcher()
    : inotify_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)), stop_(::eventfd(0, EFD_CLOEXEC)) {
  if (!inotify_ || !stop_) {
    throw SystemError("watch", "files (is fs.inotify.max_user_instances too low?)");
  }
  thread_ = std::jthread([this] { run(); });
}

void PathWatcher::stop() {
  ::eventfd_write(stop_.get(), 1);
  thread_ = {};
}

void PathWatcher::add(const fs::path& path, Writes writes, Callback callback) {
  auto normal = fs::absolute(path).lexically_normal();
  if (!normal.has_filename()) normal = normal.parent_path();
  const std::lock_guard lock(mutex_);
  watches_.push_back({std::move(normal), writes, std::move(callback)});
  arm(watches_.back());
}

// From the root down, so that a folder created meanwhile is either found or reported.
void PathWatcher::arm(Watch& watch) const {
  watch.ancestors.clear();
  fs::path ancestor = "/";
  for (const auto& name : watch.path.relative_path()) {
    const int id = ::inotify_add_watch(inotify_.get(), ancestor.c_str(), naming);
    if (id >= 0) watch.ancestors[id] = name;
    ancestor /= name;
  }
  const std::uint32_t writes = watch.writes == Writes::report ? IN_CLOSE_WRITE : 0;
  watch.own = ::inotify_add_watch(inotify_.get(), watch.path.c_str(), naming | IN_ATTRIB | writes);
}

void PathWatcher::run() {
  alignas(inotify_event) std::array<char, 8 * kib> buffer{};
  std::array<pollfd, 2> sources{{{inotify_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
  while (sources[1].revents == 0) {
    if (::poll(sources.data(), sources.size(), -1) < 0) continue;
    const auto length = ::read(inotify_.get(), buffer.data(), buffer.size());
    for (ssize_t offset = 0; offset < length;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(buffer.data() + offset);
      handle(event);
      offset += static_cast<ssize_t>(sizeof event + event.len);
    }
    // Events come in bursts, and waking this thread for each would slow whoever causes them.
    if (length > 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void PathWatcher::handle(const inotify_event& event) {
  const std::string name = event.len > 0 ? event.name : "";
  const bool overflowed = (event.mask & IN_Q_OVERFLOW) != 0;
  const bool dropped = (event.mask & IN_IGNORED) != 0;
  const std::lock_guard lock(mutex_);
  for (auto& watch : watches_) {
    const auto ancestor = watch.ancestors.find(event.wd);
    const bool on_the_way =
        ancestor != watch.ancestors.end() && (dropped || ancestor->second == name);
    if (overflowed || on_the_way || (dropped && event.wd == watch.own)) {
      arm(watch);
      watch.callback("");
    } else if (event.wd == watch.own) {
      watch.callback(name);
    }
  }
}

}  // namespace polydra::core
