#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <set>
#include <thread>

#include "core/backend/protocol.hpp"
#include "core/base/clock.hpp"
#include "core/base/guarded.hpp"
#include "core/base/log.hpp"
#include "core/base/process.hpp"

namespace polydra::core {

/// One polydra-backend-host process, and the calls in flight to it.
class HostProcess {
 public:
  /// `on_change` is called, from another thread, when the backend announces a change or dies.
  /// A process that takes no byte of a call for `send_timeout` is killed.
  HostProcess(const fs::path& library, Duration send_timeout, std::function<void()> on_change);
  ~HostProcess() { stop(); }

  /// The result's payload. Throws the backend's reason, or how the process died. Overrunning the
  /// limit kills it. A call that changes hardware ends only when the process no longer can.
  std::string call(MessageKind kind, std::string payload, Duration limit);

  /// From now on the backend's log lines go to the listener, on another thread, and not to the log.
  using LogListener = std::function<void(log::Level, const std::string&)>;
  void divert_log(LogListener listener) { log_listener_.set(std::move(listener)); }

  /// Why the process is dead or dying, if it is.
  std::optional<std::string> exit_reason();
  /// The calls that it may have died of: the one that crashed or hung, or else all in flight.
  std::set<MessageKind> suspects();
  /// Whether it was killed because a call overran its limit.
  [[nodiscard]] bool has_hung() const { return has_hung_; }

  /// Lets the backend finish and close, without waiting for that.
  void request_stop();
  /// Requests a stop, kills the process if it lingers, and waits until it is gone.
  void stop();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// This is valid only after `stop`.
  [[nodiscard]] const Exit& exit() const { return exit_; }

 private:
  struct Pending {
    MessageKind kind{};
    std::optional<Message> answer{};
    /// Each call has its own, so that an answer wakes no other caller.
    std::condition_variable progress{};
  };

  HostProcess(const fs::path& library, std::function<void()> on_change, std::pair<Fd, Fd> sockets);
  void read_messages(pid_t pid);
  void handle(Message message);
  std::set<MessageKind> calls_at_death();
  void kill(std::string reason, std::set<MessageKind> suspects = {});
  void wake_all();

  const std::string name_;
  const std::function<void()> on_change_;
  Guarded<LogListener> log_listener_;
  Channel channel_;
  pid_t pid_ = 0;

  std::mutex mutex_;
  std::condition_variable progress_;
  std::map<std::uint64_t, Pending> pending_;
  std::uint64_t last_id_ = 0;
  std::optional<std::string> exit_reason_;
  std::set<MessageKind> suspects_;
  std::optional<std::uint64_t> crashed_call_;
  /// Set once a stop has been requested.
  TimePoint kill_at_ = never;
  std::atomic<bool> has_hung_ = false;
  bool reaped_ = false;
  Exit exit_;
  std::jthread reader_;
};

}  // namespace polydra::core
