#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <stop_token>
#include <vector>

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

/// Calls `work` for each item, starting them in order, with up to `width` calls at once. Returns
/// when all have ended, and then throws if one has. Once asked to stop, it starts no more.
template <class Item, class Work>
void in_parallel(const std::vector<Item>& items, std::size_t width, const std::stop_token& stop,
                 const Work& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_items = [&] {
    for (auto index = next++; index < items.size() && !stop.stop_requested(); index = next++)
      work(items[index]);
  };
  std::vector<std::future<void>> threads;
  while (threads.size() + 1 < std::min(width, items.size())) {
    threads.push_back(std::async(std::launch::async, [&] {
      core::name_thread("parallel");
      take_items();
    }));
  }
  take_items();
  for (auto& thread : threads) thread.get();
}

}  // namespace polydra::controller
