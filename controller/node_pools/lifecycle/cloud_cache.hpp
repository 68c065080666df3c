#pragma once

#include "controller/node_pools/cloud/provider.hpp"
#include "core/base/clock.hpp"

namespace polydra::controller::pools {

/// A wait that grows each time it is renewed.
class RetryBackoff {
 public:
  RetryBackoff(Duration first, Duration longest) : backoff_(first, longest) {}

  void renew(Duration at_least = {}) { until_ = after(std::max(backoff_.next(), at_least)); }
  void clear() {
    backoff_.reset();
    until_ = {};
  }

  [[nodiscard]] TimePoint until() const { return until_; }
  [[nodiscard]] bool is_waiting() const { return Clock::now() < until_; }

 private:
  core::Backoff backoff_;
  TimePoint until_{};
};

struct PoolChange {
  Operation::Kind kind;
  std::string pool;
  /// GKE's NodePool, for a creation.
  Json node_pool{};
};

/// The cluster's pools and the operations on them, as the cloud last gave them. It paces all
/// requests.
class CloudCache {
 public:
  using Stop = const std::stop_token&;

  CloudCache(std::unique_ptr<Provider> provider, const NodePoolSettings& settings)
      : provider_(std::move(provider)), settings_(settings) {}

  /// Polls the operations that are due, and gives those that have ended.
  std::vector<Operation> poll(Stop stop);
  /// Lists the pools if that is due, or if `wanted`. True if it has, and with success.
  bool refresh(bool wanted, Stop stop);
  /// When poll or refresh next has something to do.
  [[nodiscard]] TimePoint due() const;

  /// Returns false if the cloud had nothing to do. Throws CloudError.
  bool start(const PoolChange& change, Stop stop);

  /// The last list has succeeded, and nothing that may have changed a pool is unaccounted for.
  [[nodiscard]] bool is_fresh() const { return is_up_ && !stale_ && !throttle_.is_waiting(); }
  [[nodiscard]] bool is_up() const { return is_up_; }
  [[nodiscard]] std::string zone() const { return provider_->zone(); }
  [[nodiscard]] const std::map<std::string, CloudPool>& pools() const { return pools_; }
  /// Null if there is none.
  [[nodiscard]] const CloudPool* find(const std::string& pool) const;
  [[nodiscard]] bool is_changing(const std::string& pool) const { return followed_.contains(pool); }
  [[nodiscard]] std::int64_t running(Operation::Kind kind) const;
  /// The pools with the manager's label, and those on their way that no list has shown yet.
  [[nodiscard]] std::int64_t managed_count() const;

 private:
  struct Followed {
    Operation operation;
    TimePoint give_up_at;
    RetryBackoff next_poll{50ms, 5s};
  };

  void list(Stop stop);
  void follow(const Operation& operation);
  /// False if it is to be followed no longer.
  bool poll_one(Followed& followed, Stop stop);
  void note_throttling(const CloudError& error);

  const std::unique_ptr<Provider> provider_;
  const NodePoolSettings& settings_;
  std::map<std::string, CloudPool> pools_;
  /// By pool.
  std::map<std::string, Followed> followed_;
  bool is_up_ = false;
  bool stale_ = true;
  /// After a start, or a request without a clear answer, an operation may be running unseen.
  bool may_have_missed_operations_ = true;
  TimePoint list_at_{};
  RetryBackoff unsettled_{100ms, 5s};
  RetryBackoff failed_list_{100ms, 1min};
  RetryBackoff throttle_{250ms, 1min};
  log::WarningDeduper list_warnings_;
  log::WarningDeduper poll_warnings_;
};

}  // namespace polydra::controller::pools
