#pragma once

#include "controller/runtime/context.hpp"
#include "core/base/clock.hpp"
#include "core/base/worker.hpp"

namespace polydra::controller {

/// Runs a job's reconcile pass over all its objects: at each change of a cache that it follows, and
/// when the pass said that it is due. No pass starts while such a cache is out of date.
class Reconciler {
 public:
  Reconciler(const Context& context, std::string job);
  ~Reconciler() { stop(); }

  /// Call this before start. While `matters` is false, the cache's changes start no pass, but its
  /// return after an outage does.
  template <class Object>
  const Cache<Object>& follow(const std::atomic<bool>* matters = nullptr) {
    auto& cache = context_.caches.of<Object>();
    followed_.emplace_back(&cache, cache.subscribe([this, matters] {
      if (matters == nullptr || *matters || awaits_caches_) worker_.wake();
    }));
    return cache;
  }

  /// The owner calls this last in its constructor, and stop first in its destructor.
  void start(std::function<void(const std::stop_token&)> pass);
  void stop() { worker_.stop(); }
  /// From any thread.
  void wake() { worker_.wake(); }

  // These are for the pass, on any of its threads.

  void again_at(TimePoint time);
  /// Keeps one subject's failure from the others: it is logged once, and `work` is skipped until
  /// the subject's back-off has passed. A conflict is retried quietly. Returns whether `work`
  /// succeeded.
  bool attempt(const std::string& subject, const std::function<void()>& work);

  /// Describes why the subject's last attempt did not succeed.
  [[nodiscard]] std::string last_failure(const std::string& subject) const;

 private:
  struct Failure {
    core::Backoff backoff{100ms, 30s};
    TimePoint retry_at{};
    std::string message{};
    bool attempted = true;
  };

  TimePoint step(const std::stop_token& stop);

  const Context& context_;
  const std::string job_;
  std::function<void(const std::stop_token&)> pass_;
  std::atomic<bool> awaits_caches_ = true;
  /// Guards the next two while a pass runs.
  mutable std::mutex mutex_;
  std::map<std::string, Failure> failures_;
  TimePoint due_ = never;
  std::stop_token stop_;
  bool announced_ = false;
  core::Worker worker_;
  std::vector<std::pair<const Watcher*, std::shared_ptr<void>>> followed_;
};

}  // namespace polydra::controller
