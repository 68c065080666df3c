#pragma once

#include "controller/node_pools/cloud/provider.hpp"
#include "controller/node_pools/lifecycle/hold.hpp"

namespace polydra::controller::pools {

/// The cluster's pools and the operations on them, as last heard. It paces all requests.
class CloudView {
 public:
  using Stop = const std::stop_token&;

  CloudView(std::unique_ptr<Provider> provider, const NodePoolSettings& settings)
      : provider_(std::move(provider)), settings_(settings) {}

  /// Polls the operations that are due, and gives those that have ended.
  std::vector<Operation> poll(Stop stop);
  /// Lists the pools if that is due, or if `wanted`. True if it has, and with success.
  bool refresh(bool wanted, Stop stop);
  /// When one of those two next has something to do.
  [[nodiscard]] TimePoint due() const;

  /// Both are false if the cloud had nothing to do, and throw CloudError.
  bool create(const Json& node_pool, Stop stop);
  bool remove(const std::string& pool, Stop stop);

  /// The last list has succeeded, and nothing that may have changed a pool is unaccounted for.
  [[nodiscard]] bool is_sure() const { return is_up_ && !stale_ && !throttle_.lasts(); }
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
    Hold next_poll{50ms, 5s};
  };

  void list(Stop stop);
  void follow(const Operation& operation);
  /// False if it is to be followed no longer.
  bool poll_one(Followed& followed, Stop stop);
  bool start(const std::function<std::optional<Operation>()>& request);
  void heed(const CloudError& error);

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
  Hold unsettled_{100ms, 5s};
  Hold failed_list_{100ms, 1min};
  Hold throttle_{250ms, 1min};
  log::WarningDeduper list_complaints_;
  log::WarningDeduper poll_complaints_;
};

}  // namespace polydra::controller::pools
