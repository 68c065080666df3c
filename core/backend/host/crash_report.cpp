#include "core/backend/host/crash_report.hpp"

#include <array>
#include <csignal>

namespace polydra::core {
namespace {

struct CrashReporting {
  Channel* channel = nullptr;
  /// A child that the backend forks inherits the handler, but not the channel.
  pid_t host = 0;
  std::array<struct sigaction, NSIG> previous_actions{};
};

CrashReporting crash_reporting;
thread_local std::uint64_t current_call = 0;

void on_crash(int signal, siginfo_t* details, void* /*context*/) {
  if (current_call != 0 && ::getpid() == crash_reporting.host)
    crash_reporting.channel->send_from_signal_handler(MessageKind::crashed, current_call);
  ::sigaction(signal, &crash_reporting.previous_actions.at(signal), nullptr);
  // A fault happens again on return, with its address intact for the core dump.
  if (details->si_code <= 0) ::raise(signal);
}

}  // namespace

void report_crashes_to(Channel& channel) {
  crash_reporting.channel = &channel;
  crash_reporting.host = ::getpid();
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT})
    ::sigaction(signal, &action, &crash_reporting.previous_actions.at(signal));
}

CallInProgress::CallInProgress(std::uint64_t id) { current_call = id; }

CallInProgress::~CallInProgress() { current_call = 0; }

}  // namespace polydra::core
