#pragma once

#include "core/base/clock.hpp"
#include "core/base/worker.hpp"
#include "core/claims/context.hpp"

namespace polydra::core {

/// Finishes what a crash or a failing backend left unfinished, whether or not the kubelet ever asks
/// again: undoes prepares that were never answered, and does the cleanup that is owed.
class Cleanup {
 public:
  /// Each attempt runs in `attempts`, which must be destroyed first, so that a backend that hangs
  /// on one claim delays no other. `on_change` is called when a record was added or finished.
  Cleanup(const ClaimContext& context, Tasks& attempts, std::function<void()> on_change);

  /// Starts the attempts that are due, and returns when to look again. For one thread at a time.
  TimePoint step(TimePoint now);
  /// Why the cleanup of each claim fails, by UID. It is thread-safe.
  TextMap failures() const;

 private:
  struct Unfinished {
    TimePoint noticed{};
    TimePoint next_attempt{};
    Backoff retry{500ms, 30s};
    bool running = false;
    std::string failure{};
  };

  void attempt(const std::string& uid);
  void finish(const std::string& uid);

  const ClaimContext& context_;
  Tasks& attempts_;
  const std::function<void()> on_change_;
  TimePoint next_audit_;
  TextMap blocked_;
  log::WarningDeduper unrecovered_;

  mutable std::mutex mutex_;
  std::map<std::string, Unfinished> unfinished_;
};

}  // namespace polydra::core
