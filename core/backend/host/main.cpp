// polydra-backend-host FILE.so: runs one backend for the agent that started it.
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include <csignal>
#include <cstdio>

#include "core/backend/host/crash_report.hpp"
#include "core/backend/host/hosted_backend.hpp"
#include "core/base/worker.hpp"

namespace polydra::core {
namespace {

Message failure(const Message& call, const char* cause, Fault fault = Fault::other) {
  return {MessageKind::failure, call.id, static_cast<char>(fault) + std::string(cause)};
}

Message answer(HostedBackend& backend, const Message& call) {
  // Calls run on different threads, and only the agent orders them. This makes all that one wrote
  // visible to those that follow it, so a backend needs no locks for calls that never overlap.
  static std::atomic<unsigned> handover = 0;
  ++handover;
  const CallInProgress in_progress(call.id);
  Message reply{MessageKind::result, call.id};
  try {
    reply.payload = backend.answer(call);
  } catch (const BackendError& error) {
    reply = failure(call, error.what(), error.fault());
  } catch (const std::exception& error) {
    reply = failure(call, error.what());
  } catch (...) {
    reply = failure(call, "an exception left the backend");
  }
  ++handover;
  return reply;
}

void serve(HostedBackend& backend, Channel& channel, const Message& call) {
  try {
    channel.send(answer(backend, call));
  } catch (const std::exception& too_large) {
    channel.send(failure(call, too_large.what()));
  }
}

/// The main thread reads the agent's calls and watches for changes. Calls run on other threads, so
/// that a slow one delays no other.
[[noreturn]] void serve_backend(const char* file) {
  Channel channel{Fd(host_channel_fd)};
  report_crashes_to(channel);
  ChangeWatch changes(channel);
  HostedBackend backend(file, channel, changes);
  Tasks calls("backend call");
  try {
    while (true) {
      changes.wait_for_call();
      auto call = channel.receive();
      if (!call) break;
      // These two set up what all later calls read. A vendor's library may also tie children or
      // thread-local state to the thread that opens it, so that thread must never end.
      if (call->kind == MessageKind::describe || call->kind == MessageKind::open) {
        serve(backend, channel, *call);
      } else {
        calls.run([&, call = std::move(*call)] { serve(backend, channel, call); });
      }
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "polydra-backend-host %s: %s\n", file, error.what());
    std::_Exit(1);
  }
  // The agent wants this process gone. SIGALRM ends it if a call, or close, does not return.
  const itimerval grace{.it_value = {.tv_usec = 800'000}};
  ::setitimer(ITIMER_REAL, &grace, nullptr);
  calls.wait();
  backend.close();
  std::fflush(nullptr);
  std::_Exit(0);  // A vendor's exit handlers are one more place to hang.
}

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
    polydra::core::serve_backend(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "polydra-backend-host %s: %s\n", argv[1], error.what());
    return 1;
  }
}
