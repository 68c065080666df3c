#pragma once

#include "core/base/backoff.hpp"
#include "core/base/worker.hpp"
#include "core/claims/context.hpp"

namespace polydra::core {

/// Finishes what a crash or a failing backend left unfinished, whether or not the kubelet ever asks
/// again: undoes prepares that were never answered, and does the cleanup that is owed.
class Janitor {
 public:
  /// `on_change` is called when it has added or erased a record.
  Janitor(const ClaimContext& context, std::function<void()> on_change);
  ~Janitor() { stop(); }

  void start();
  /// It changes the inventory no more once this returns.
  void stop() { worker_.stop(); }

  void wake() { worker_.wake(); }
  /// By UID, why its cleanup fails.
  TextMap failures();

 private:
  struct Leftover {
    TimePoint noticed = Clock::now();
    TimePoint next_attempt{};
    Backoff retry{500ms, 30s};
    bool running = false;
    std::string failure{};
  };

  TimePoint step();
  void attempt(const std::string& uid);
  void finish(const std::string& uid);

  const ClaimContext& context_;
  const std::function<void()> on_change_;
  TimePoint next_audit_;
  TextMap blocked_;
  log::WarningDeduper unrecovered_;

  std::mutex mutex_;
  std::map<std::string, Leftover> leftovers_;
  Worker worker_;
  Tasks tasks_;
};

}  // namespace polydra::core
