#pragma once

#include "controller/runtime/api.hpp"
#include "controller/runtime/cache.hpp"
#include "controller/runtime/metrics.hpp"

namespace polydra::controller {

enum class Severity { normal, warning };

/// Posts Events, and logs them. A failure to post is logged and not thrown. For any thread.
class Events {
 public:
  explicit Events(Api& api) : api_(api) {}

  /// A repeat raises the count of the first, at most once a minute.
  void record(const Resource& resource, const Meta& object, Severity severity,
              const std::string& reason, const std::string& message);

 private:
  bool is_recent(const std::string& name);
  void post(const Json& event);

  Api& api_;
  std::mutex mutex_;
  std::map<std::string, TimePoint> quiet_until_;
};

/// What the leader's jobs draw on. Each part guards its own state.
struct Context {
  Api& api;
  Caches& caches;
  Events& events;
  Metrics& metrics;
  /// Where the controller keeps its Lease, DaemonSets and Jobs.
  std::string own_namespace;
};

}  // namespace polydra::controller
