#include "core/cli/trial/deferred_signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>

#include "core/base/error.hpp"

namespace polydra::core {

DeferredSignals::DeferredSignals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A blocked signal becomes pending even if it is ignored, as SIGHUP is under nohup.
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) ::sigaddset(&signals, signal);
  }
  pending_ = Fd(::signalfd(-1, &signals, SFD_CLOEXEC));
  ending_ = Fd(::eventfd(0, EFD_CLOEXEC));
  if (!pending_ || !ending_) throw SystemError("wait for", "signals");
  ::pthread_sigmask(SIG_BLOCK, &signals, &earlier_mask_);
  // The signal is never read, so it stays pending until it is unblocked.
  watcher_ = std::thread([this] {
    std::array<pollfd, 2> sources{{{pending_.get(), POLLIN, 0}, {ending_.get(), POLLIN, 0}}};
    while (::poll(sources.data(), sources.size(), -1) < 0 && errno == EINTR) {
    }
    if (sources[0].revents != 0) signalled_.request_stop();
  });
}

DeferredSignals::~DeferredSignals() {
  ::eventfd_write(ending_.get(), 1);
  watcher_.join();
  ::pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

}  // namespace polydra::core
