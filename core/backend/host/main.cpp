// polydra-backend-host FILE.so: runs one backend for the agent that started it.
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <shared_mutex>
#include <thread>

#include "core/backend/host/crash_report.hpp"
#include "core/backend/host/hosted_backend.hpp"
#include "core/base/error.hpp"

namespace polydra::core {
namespace {

Message answer(HostedBackend& backend, const Message& call) {
  // Calls run on different threads, and only the agent orders them. This makes all that one wrote
  // visible to those that follow it, so a backend needs no locks for calls that never overlap.
  static std::atomic<unsigned> handover = 0;
  ++handover;
  const CallInProgress in_progress(call.id);
  Message reply{MessageKind::result, call.id};
  try {
    reply.payload = backend.answer(call);
  } catch (const std::exception& error) {
    reply = {MessageKind::failure, call.id, error.what()};
  } catch (...) {
    reply = {MessageKind::failure, call.id, "an exception left the backend"};
  }
  ++handover;
  return reply;
}

void serve(HostedBackend& backend, Channel& channel, const Message& call) {
  try {
    channel.send(answer(backend, call));
  } catch (const std::exception& too_large) {
    channel.send({MessageKind::failure, call.id, too_large.what()});
  }
}

/// A call wakes one waiting thread, which reads and answers it. One is always waiting.
class CallDispatcher {
 public:
  explicit CallDispatcher(const char* file) : backend_(file, channel_) {
    report_crashes_to(channel_);
    listen(EPOLL_CTL_ADD);
  }

  [[noreturn]] void run() {
    while (true) attend(forever);
  }

 private:
  static constexpr int forever = -1;
  static constexpr int linger_ms = 2000;
  static constexpr int most_staying = 4;

  void listen(int operation) {
    epoll_event once{EPOLLIN | EPOLLONESHOT};
    if (::epoll_ctl(arrivals_.get(), operation, host_channel_fd, &once) != 0) {
      throw SystemError("wait for", "the agent's calls");
    }
  }

  void start_helper() {
    std::thread([this] {
      while (attend(waiting_ < most_staying ? forever : linger_ms)) {
      }
    }).detach();
  }

  /// False if no call came in time, and this thread is not needed.
  bool attend(int patience_ms) {
    ++waiting_;
    epoll_event event{};
    const int ready = ::epoll_wait(arrivals_.get(), &event, 1, patience_ms);
    const bool interrupted = ready < 0 && errno == EINTR;
    const bool is_last = --waiting_ == 0;
    if (ready == 0 || interrupted) return is_last || interrupted;
    const auto call = next_call();
    listen(EPOLL_CTL_MOD);
    if (is_last) start_helper();
    // Describing and opening set up what all later calls read.
    const bool alone = call.kind == MessageKind::describe || call.kind == MessageKind::open;
    const auto exclusive = alone ? std::unique_lock(calls_) : std::unique_lock<std::shared_mutex>();
    const auto shared = alone ? std::shared_lock<std::shared_mutex>() : std::shared_lock(calls_);
    serve(backend_, channel_, call);
    return true;
  }

  Message next_call() {
    if (auto call = channel_.receive()) return std::move(*call);
    // The agent wants this host gone. SIGALRM ends it if a call, or close, will not return.
    const itimerval grace{.it_value = {.tv_usec = 800'000}};
    ::setitimer(ITIMER_REAL, &grace, nullptr);
    calls_.lock();
    backend_.close();
    std::fflush(nullptr);
    std::_Exit(0);  // A vendor's exit handlers are one more place to hang.
  }

  Channel channel_{Fd(host_channel_fd)};
  Fd arrivals_{::epoll_create1(EPOLL_CLOEXEC)};
  HostedBackend backend_;
  std::shared_mutex calls_;
  std::atomic<int> waiting_ = 0;
};

}  // namespace
}  // namespace polydra::core

int main(int argc, char** argv) {
  using polydra::core::host_channel_fd;
  if (argc != 2 || ::fcntl(host_channel_fd, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("polydra starts this program itself, once for each backend.\n", stderr);
    return 2;
  }
  ::mallopt(M_ARENA_MAX, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A service manager signals every process at once, but the agent still has claims to finish.
  // A handler, unlike SIG_IGN, is not passed on to programs that the backend runs.
  std::signal(SIGTERM, [](int) {});
  // A child that kept the socket would hide this process's death from the agent.
  ::pthread_atfork(nullptr, nullptr, [] {
    static bool closed = false;
    if (!std::exchange(closed, true)) ::close(host_channel_fd);
  });
  try {
    polydra::core::CallDispatcher(argv[1]).run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "polydra-backend-host %s: %s\n", argv[1], error.what());
    return 1;
  }
}
