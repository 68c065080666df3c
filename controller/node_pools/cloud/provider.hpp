// The interface to a cloud that creates and deletes node pools. No call waits for an operation.
#pragma once

#include <stop_token>

#include "controller/node_pools/design/machines.hpp"
#include "controller/runtime/metrics.hpp"

namespace polydra::controller::pools {

struct CloudPool {
  enum class Status { provisioning, running, stopping, error };

  std::string name;
  Status status = Status::running;
  /// The cloud's description of what is wrong with the pool.
  std::string problem{};
  TextMap labels{};
  Placement placement{};
  /// The pool runs, but with an error.
  bool is_partial = false;
  /// A condition says that machines or quota have run out.
  bool lacks_machines = false;
};

/// From GKE's NodePool.
CloudPool parse_cloud_pool(const Json& node_pool);

struct Operation {
  enum class Kind { creation, deletion };

  std::string id;
  Kind kind = Kind::creation;
  std::string pool{};
  bool done = false;
  /// Empty unless it is done, and has failed.
  std::string error{};
};

class CloudError : public Error {
 public:
  enum class Kind {
    /// Another operation has to end first.
    busy,
    /// No request of any kind should follow soon.
    throttled,
    /// The request may have had its effect all the same.
    uncertain,
    refused,
  };

  CloudError(Kind kind, const std::string& message, Duration retry_after = {})
      : Error("{}", message), kind_(kind), retry_after_(retry_after) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Duration retry_after() const { return retry_after_; }

 private:
  Kind kind_;
  Duration retry_after_;
};

/// For one thread. Every failure is a CloudError.
class Provider {
 public:
  using Stop = const std::stop_token&;
  virtual ~Provider() = default;

  /// Where nodes are made. It may be empty until a list has succeeded.
  [[nodiscard]] virtual std::string zone() const = 0;

  /// All of the cluster's pools, whoever made them.
  virtual std::vector<CloudPool> list(Stop stop) = 0;
  /// Nothing if there is a pool of that name already.
  virtual std::optional<Operation> ensure(const Json& node_pool, Stop stop) = 0;
  /// Nothing if there is no such pool.
  virtual std::optional<Operation> remove(const std::string& pool, Stop stop) = 0;

  /// Nothing if the cloud no longer knows it.
  virtual std::optional<Operation> poll(const Operation& operation, Stop stop) = 0;
  /// The cluster's creations and deletions that are not done, whoever started them.
  virtual std::vector<Operation> unfinished(Stop stop) = 0;
};

/// Logs what it is asked for, and keeps its pools in memory. It contacts nothing.
std::unique_ptr<Provider> make_dry_run(const NodePoolSettings& settings);

/// GKE's REST API, v1beta1. `before_write` may throw, to keep a change from being sent.
std::unique_ptr<Provider> make_gke(const NodePoolSettings& settings, Metrics& metrics,
                                   std::function<void()> before_write);

}  // namespace polydra::controller::pools
