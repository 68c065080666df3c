#pragma once

#include "controller/runtime/api.hpp"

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

}  // namespace polydra::controller
