#pragma once

#include "controller/runtime/api.hpp"

namespace polydra::controller::maintenance {

struct Permission {
  std::string verb;
  std::string group;
  /// Such as "nodes" or "nodes/status".
  std::string resource;
  /// An empty name or namespace stands for all.
  ObjectName object{};
};

/// Those that the caller lacks, each in words such as "get events in the namespace default".
std::vector<std::string> missing_permissions(Api& api, const std::vector<Permission>& needed,
                                             const std::stop_token& stop = {});

}  // namespace polydra::controller::maintenance
