#pragma once

#include <csignal>
#include <thread>

#include "core/base/files.hpp"

namespace polydra::core {

/// Holds back SIGINT, SIGTERM and SIGHUP, so that devices can be unprepared first. A signal that
/// has come ends the process when this is destroyed. Create it while there is no other thread.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

  /// A stop is requested when a signal comes.
  [[nodiscard]] std::stop_token token() const { return signalled_.get_token(); }

 private:
  sigset_t earlier_mask_{};
  Fd pending_;
  Fd ending_;
  std::stop_source signalled_;
  std::thread watcher_;
};

}  // namespace polydra::core
