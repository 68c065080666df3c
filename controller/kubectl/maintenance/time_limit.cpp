#include "controller/kubectl/maintenance/time_limit.hpp"

#include <poll.h>

#include <atomic>
#include <csignal>

namespace polydra::controller::kubectl {
namespace {

std::atomic<int> first_signal = 0;

}  // namespace

void catch_interruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    // nohup ignores SIGHUP so that the command goes on.
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int number) { first_signal = number; };
    action.sa_flags = SA_RESTART | SA_RESETHAND;
    ::sigaction(signal, &action, nullptr);
  }
}

int caught_signal() { return first_signal; }

TimeLimit::TimeLimit(std::chrono::seconds timeout)
    : timeout_(timeout), deadline_(timeout == 0s ? never : after(timeout)) {}

bool TimeLimit::pause(Duration delay) const {
  if (is_over()) return false;
  const auto wait = std::clamp<Duration>(deadline_ - Clock::now(), {}, delay);
  // Unlike a sleep, poll returns at a signal.
  ::poll(nullptr, 0, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count()));
  return caught_signal() == 0;
}

std::string TimeLimit::text() const {
  return caught_signal() != 0 ? "before the interruption"
                              : fmt::format("within {} s", timeout_.count());
}

}  // namespace polydra::controller::kubectl
