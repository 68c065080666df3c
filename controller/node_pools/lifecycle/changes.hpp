#pragma once

#include "controller/node_pools/lifecycle/cloud_view.hpp"
#include "controller/node_pools/lifecycle/reporter.hpp"

namespace polydra::controller::pools {

/// Starts creations and deletions, reports how they end, and keeps each pool's back-off.
class Changes {
 public:
  using Stop = const std::stop_token&;

  Changes(CloudView& cloud, Reporter& reporter, const NodePoolSettings& settings)
      : cloud_(cloud), reporter_(reporter), settings_(settings) {}

  /// Each `message` is that of the Event at the start.
  void create(const std::string& pool, const Json& node_pool, const Subject& subject,
              const std::string& message, Stop stop);
  void remove(const std::string& pool, const Subject& subject, const std::string& message,
              Stop stop);

  /// Reports the operations that have ended.
  void follow_up(Stop stop);
  /// Has the end of an operation that an earlier run started reported to the pod that waits for it.
  void claim(const std::string& pool, const Meta& pod);
  /// A broken pool counts as a failed creation, once.
  void notice_broken(const CloudPool& pool, const Meta& pod);

  [[nodiscard]] bool has_creation_failed(const std::string& pool) const {
    return records_.contains(pool) && records_.at(pool).failure_counted;
  }
  /// Until when it must not be tried.
  [[nodiscard]] TimePoint held_until(const std::string& pool, Operation::Kind kind) const;
  /// For when something other than the cloud stood in the way.
  void put_off(const std::string& pool) { record_of(pool).brief.renew(); }

 private:
  struct Record {
    Hold creation;
    Hold deletion;
    /// After trouble that passes by itself.
    Hold brief{100ms, 30s};
    /// Of the operation that is running.
    std::optional<Subject> subject{};
    bool failure_counted = false;

    Hold& after_failure(Operation::Kind kind) {
      return kind == Operation::Kind::creation ? creation : deletion;
    }
  };

  Record& record_of(const std::string& pool);
  void start(const std::string& pool, Operation::Kind kind, const Subject& subject,
             const std::string& message, const std::function<bool()>& request, Stop stop);
  void finish(const Operation& operation);

  CloudView& cloud_;
  Reporter& reporter_;
  const NodePoolSettings& settings_;
  std::map<std::string, Record> records_;
};

}  // namespace polydra::controller::pools
