// Operations on pools, and the Events that tell of them.
#pragma once

#include "controller/node_pools/lifecycle/cloud_cache.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller::pools {

/// What an Event is about.
struct EventTarget {
  Resource resource;
  Meta meta;
};

/// Events under the reasons of Google's provisioner, and the counts of their outcomes.
class Reporter {
 public:
  Reporter(const Context& context, const NodePoolSettings& settings);

  /// A Node of the pool if it has one, or else the controller's Namespace.
  EventTarget target_for(const std::string& pool);

  void record(const EventTarget& target, Severity severity, const std::string& reason,
              const std::string& message);
  void succeeded(const EventTarget& target, Operation::Kind kind, const std::string& pool);
  void failed(const EventTarget& target, Operation::Kind kind, const std::string& pool,
              const std::string& cause);
  /// For a pod whose pool is not even asked of the cloud.
  void refused(const Meta& pod, const std::string& cause);

 private:
  const Context& context_;
  const std::string prefix_;
};

/// "create" or "delete", as in messages and in the labels of metrics.
const char* name_of(Operation::Kind kind);

/// Starts creations and deletions, reports how they end, and keeps each pool's back-off.
class PoolOperations {
 public:
  using Stop = const std::stop_token&;

  PoolOperations(CloudCache& cloud, Reporter& reporter, const NodePoolSettings& settings)
      : cloud_(cloud), reporter_(reporter), settings_(settings) {}

  /// `message` is that of the Event at the start.
  void start(const PoolChange& change, const EventTarget& target, const std::string& message,
             Stop stop);

  /// Reports the operations that have ended.
  void report_finished(Stop stop);
  /// Sends the running operation's result to this pod, also if an earlier leader started it.
  void report_to(const std::string& pool, const Meta& pod);
  /// A broken pool counts as a failed creation, once.
  void notice_broken(const CloudPool& pool, const Meta& pod);

  [[nodiscard]] bool has_creation_failed(const std::string& pool) const {
    return records_.contains(pool) && records_.at(pool).failure_counted;
  }
  /// The earliest time at which such an operation may be tried.
  [[nodiscard]] TimePoint retry_at(const std::string& pool, Operation::Kind kind) const;
  /// Backs off briefly, when something other than the cloud stood in the way.
  void postpone(const std::string& pool) { record_of(pool).transient.renew(); }

 private:
  struct Record {
    RetryBackoff creation;
    RetryBackoff deletion;
    /// For failures that pass by themselves.
    RetryBackoff transient{100ms, 30s};
    /// Who is told of the end of the running operation.
    std::optional<EventTarget> target{};
    bool failure_counted = false;

    RetryBackoff& after_failure(Operation::Kind kind) {
      return kind == Operation::Kind::creation ? creation : deletion;
    }
  };

  Record& record_of(const std::string& pool);
  void finish(const Operation& operation);

  CloudCache& cloud_;
  Reporter& reporter_;
  const NodePoolSettings& settings_;
  std::map<std::string, Record> records_;
};

}  // namespace polydra::controller::pools
