#include "core/base/path_watcher.hpp"

#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"

namespace polydra::core {
namespace {

constexpr std::uint32_t naming = IN_CREATE | IN_DELETE | IN_MOVE | IN_MASK_ADD;
constexpr auto polling_interval = 500ms;

std::string inotify_shortage(std::string_view thing, std::string_view limit, int code) {
  return fmt::format(
      "files are polled, so changes take up to {} ms to be noticed: cannot get an inotify {}: {}; "
      "raise the sysctl fs.inotify.{}",
      polling_interval.count(), thing, std::generic_category().message(code), limit);
}

}  // namespace

PathWatcher::PathWatcher(ShortageListener on_shortage)
    : on_shortage_(std::move(on_shortage)), wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) throw SystemError("watch", "files");
}

void PathWatcher::add(const fs::path& path, Writes writes, Callback callback) {
  auto normal = fs::absolute(path).lexically_normal();
  if (!normal.has_filename()) normal = normal.parent_path();
  const std::lock_guard lock(mutex_);
  const bool had_instance = static_cast<bool>(inotify_);
  auto& watch = watches_.emplace_back(Watch{std::move(normal), writes, std::move(callback)});
  arm(watch);
  if (watch.shortage) watch.seen = stamps_of(watch);
  announce_shortage();
  if (watch.shortage || !had_instance) interrupt();
}

void PathWatcher::interrupt() { ::eventfd_write(wake_.get(), 1); }

// Watches are added from the root down, so that a directory created meanwhile is either found or
// reported.
void PathWatcher::arm(Watch& watch) {
  if (!inotify_) inotify_ = Fd(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!inotify_) {
    watch.shortage = inotify_shortage("instance", "max_user_instances", errno);
    return;
  }
  watch.shortage.reset();
  watch.ancestors.clear();
  const auto add_watch = [&](const fs::path& path, std::uint32_t events) {
    const int id = ::inotify_add_watch(inotify_.get(), path.c_str(), events);
    if (id < 0 && (errno == ENOSPC || errno == ENOMEM))
      watch.shortage = inotify_shortage("watch", "max_user_watches", errno);
    return id;
  };
  fs::path ancestor = "/";
  for (const auto& name : watch.path.relative_path()) {
    if (const int id = add_watch(ancestor, naming); id >= 0) watch.ancestors[id] = name;
    ancestor /= name;
  }
  const std::uint32_t writes = watch.writes == Writes::report ? IN_CLOSE_WRITE : 0;
  watch.own = add_watch(watch.path, naming | IN_ATTRIB | writes);
}

void PathWatcher::wait(std::span<pollfd> others) {
  std::unique_lock lock(mutex_);
  std::vector<pollfd> sources{{inotify_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}};
  sources.insert(sources.end(), others.begin(), others.end());
  const int timeout_ms = announced_ ? static_cast<int>(polling_interval.count()) : -1;
  lock.unlock();
  ::poll(sources.data(), sources.size(), timeout_ms);
  std::copy(sources.begin() + 2, sources.end(), others.begin());
  eventfd_t wakes = 0;
  if (sources[1].revents != 0) ::eventfd_read(wake_.get(), &wakes);
  lock.lock();
  if (sources[0].revents != 0) read_events();
  if (announced_ && Clock::now() >= next_poll_) {
    poll_unarmed();
    next_poll_ = after(polling_interval);
  }
  announce_shortage();
}

void PathWatcher::read_events() {
  alignas(inotify_event) std::array<char, 8 * kib> buffer{};
  const auto length = ::read(inotify_.get(), buffer.data(), buffer.size());
  for (ssize_t offset = 0; offset < length;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(buffer.data() + offset);
    handle(event);
    offset += static_cast<ssize_t>(sizeof event + event.len);
  }
}

void PathWatcher::handle(const inotify_event& event) {
  const std::string name = event.len > 0 ? event.name : "";
  const bool overflowed = (event.mask & IN_Q_OVERFLOW) != 0;
  const bool dropped = (event.mask & IN_IGNORED) != 0;
  for (auto& watch : watches_) {
    const auto ancestor = watch.ancestors.find(event.wd);
    const bool on_the_way =
        ancestor != watch.ancestors.end() && (dropped || ancestor->second == name);
    if (overflowed || on_the_way || (dropped && event.wd == watch.own)) {
      arm(watch);
      watch.seen = watch.shortage ? stamps_of(watch) : Stamps();
      watch.callback("");
    } else if (event.wd == watch.own) {
      watch.callback(name);
    }
  }
}

// A file that is replaced gets a new inode, and one that is written a new size or time.
PathWatcher::Stamps PathWatcher::stamps_of(const Watch& watch) {
  Stamps stamps;
  const auto note = [&](const std::string& name, const fs::path& path, bool with_writes) {
    if (const auto stamp = stamp_of(path))
      stamps[name] = with_writes ? *stamp : FileStamp{stamp->inode};
  };
  std::error_code error;
  fs::directory_iterator entry(watch.path, error);
  note("", watch.path, static_cast<bool>(error));
  for (; !error && entry != fs::directory_iterator(); entry.increment(error))
    note(entry->path().filename(), entry->path(), watch.writes == Writes::report);
  return stamps;
}

void PathWatcher::poll_unarmed() {
  for (auto& watch : watches_) {
    if (!watch.shortage) continue;
    arm(watch);
    const auto before = std::exchange(watch.seen, stamps_of(watch));
    for (const auto& [name, stamp] : watch.seen) {
      if (!before.contains(name) || before.at(name) != stamp) watch.callback(name);
    }
    for (const auto& entry : before) {
      if (!watch.seen.contains(entry.first)) watch.callback(entry.first);
    }
    if (!watch.shortage) watch.seen.clear();
  }
}

void PathWatcher::announce_shortage() {
  const auto polled =
      std::ranges::find_if(watches_, [](const Watch& watch) { return watch.shortage.has_value(); });
  const auto shortage = polled == watches_.end() ? std::nullopt : polled->shortage;
  if (std::exchange(announced_, shortage) != shortage) on_shortage_(shortage);
}

}  // namespace polydra::core
