#include "core/backend/supervisor/host_process.hpp"

#include <sys/socket.h>

#include <array>
#include <future>

#include "core/base/error.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/base/worker.hpp"

namespace polydra::core {
namespace {

const fs::path& host_program() {
  // Resolved once: after a package upgrade, /proc/self/exe names a deleted file.
  static const auto path = fs::read_symlink("/proc/self/exe").parent_path().parent_path() /
                           "libexec/polydra/polydra-backend-host";
  return path;
}

std::pair<Fd, Fd> socket_pair(Duration send_timeout) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw SystemError("create", "a socket for a backend");
  }
  // A host reads at once whatever its backend is doing, so one that does not is frozen.
  const timeval limit{whole_seconds(send_timeout), (send_timeout % 1s) / 1us};
  ::setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace

HostProcess::HostProcess(const fs::path& library, Duration send_timeout,
                         std::function<void()> on_change)
    : HostProcess(library, std::move(on_change), socket_pair(send_timeout)) {}

HostProcess::HostProcess(const fs::path& library, std::function<void()> on_change,
                         std::pair<Fd, Fd> sockets)
    : name_(library.stem()), on_change_(std::move(on_change)), channel_(std::move(sockets.first)) {
  // The kernel kills the process when the thread that started it ends, so the reader starts it.
  std::packaged_task<pid_t()> start([&] {
    return spawn({{host_program(), library}}, sockets.second, host_channel_fd);
  });
  auto started = start.get_future().share();
  reader_ = std::jthread([this, start = std::move(start), started]() mutable {
    name_thread("read " + name_);
    start();
    try {
      read_messages(started.get());
    } catch (const Error&) {
      // The process could not be started, which the constructor reports.
    }
  });
  pid_ = started.get();
}

std::string HostProcess::call(MessageKind kind, std::string payload, Duration limit) {
  const auto deadline = after(limit);
  std::unique_lock lock(mutex_);
  const auto id = ++last_id_;
  auto& pending = pending_[id];
  pending.kind = kind;
  auto& progress = pending.progress;
  lock.unlock();
  try {
    const auto sent = channel_.send({kind, id, std::move(payload)});
    lock.lock();
    if (sent == Channel::Sent::timed_out) kill("stopped reading its calls, and was killed");
  } catch (const Error&) {
    lock.lock();
    pending_.erase(id);
    throw;
  }
  const auto ended = [&] { return pending.answer || exit_reason_; };
  progress.wait_until(lock, deadline, [&] { return ended() || kill_at_ != never; });
  if (kill_at_ < deadline && !progress.wait_until(lock, kill_at_, ended)) kill("was stopped");
  if (!progress.wait_until(lock, deadline, ended)) {
    has_hung_ = true;
    kill(fmt::format("hung in {} for {} s and was killed", to_string(kind), whole_seconds(limit)),
         {kind});
  }
  if (changes_hardware(kind)) progress.wait(lock, [&] { return pending.answer || reaped_; });
  auto answer = std::move(pending.answer);
  pending_.erase(id);
  if (!answer) throw Error("its process {}", *exit_reason_);
  if (answer->kind == MessageKind::failure) {
    const auto& failure = answer->payload;
    throw BackendError(static_cast<Fault>(failure[0]), "{}",
                       failure.substr(failure.empty() ? 0 : 1));
  }
  return std::move(answer->payload);
}

std::optional<std::string> HostProcess::exit_reason() {
  const std::lock_guard lock(mutex_);
  return exit_reason_;
}

std::set<MessageKind> HostProcess::suspects() {
  const std::lock_guard lock(mutex_);
  return suspects_;
}

void HostProcess::request_stop() {
  const std::lock_guard lock(mutex_);
  kill_at_ = std::min(kill_at_, after(1s));
  channel_.finish_sending();
  wake_all();
}

void HostProcess::stop() {
  request_stop();
  std::unique_lock lock(mutex_);
  if (!progress_.wait_until(lock, kill_at_, [&] { return reaped_; })) kill("was stopped");
  progress_.wait(lock, [&] { return reaped_; });
}

// The caller holds the mutex. The reader does the killing, so that the pid cannot have been reused.
void HostProcess::kill(std::string reason, std::set<MessageKind> suspects) {
  if (!exit_reason_) {
    exit_reason_ = std::move(reason);
    suspects_ = std::move(suspects);
  }
  channel_.shut_down();
  wake_all();
}

void HostProcess::wake_all() {
  progress_.notify_all();
  for (auto& entry : pending_) entry.second.progress.notify_one();
}

void HostProcess::read_messages(pid_t pid) {
  try {
    while (auto message = channel_.receive()) handle(std::move(*message));
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    kill(error.what());
  }
  exit_ = kill_and_reap(pid);
  const std::lock_guard lock(mutex_);
  reaped_ = true;
  if (kill_at_ != never) kill("was stopped");
  const auto calls = calls_at_death();
  std::vector<std::string> names;
  names.reserve(calls.size());
  for (const auto kind : calls) names.emplace_back(to_string(kind));
  kill(exit_.failure.value_or("exited") + (names.empty() ? "" : " in " + join(names, " or ")),
       calls);
  on_change_();
}

// The caller holds the mutex.
std::set<MessageKind> HostProcess::calls_at_death() {
  std::set<MessageKind> calls;
  for (const auto& [id, pending] : pending_) {
    if (id == crashed_call_) return {pending.kind};
    if (!pending.answer) calls.insert(pending.kind);
  }
  return calls;
}

void HostProcess::handle(Message message) {
  if (message.kind == MessageKind::log) {
    const auto level = static_cast<log::Level>(
        std::min(message.id, static_cast<std::uint64_t>(log::Level::error)));
    if (const auto listener = log_listener_.get()) {
      listener(level, message.payload);
    } else {
      log::write(level, fmt::format("backend {}: {}", name_, message.payload));
    }
  } else if (message.kind == MessageKind::changed) {
    on_change_();
  } else if (message.kind == MessageKind::crashed) {
    const std::lock_guard lock(mutex_);
    crashed_call_ = message.id;
  } else {
    const std::lock_guard lock(mutex_);
    const auto call = pending_.find(message.id);
    if (call == pending_.end()) return;
    call->second.answer = std::move(message);
    call->second.progress.notify_one();
  }
}

}  // namespace polydra::core
