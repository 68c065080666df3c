#pragma once

#include "controller/runtime/api.hpp"

namespace polydra::controller::pools {

/// A pod on the pool's nodes that has TPUs or claims, and has not ended, as the API server says
/// now. Those of DaemonSets do not count, nor those of the given Job.
std::optional<ObjectName> find_occupant(Api& api, const std::string& pool,
                                        const std::string& extended_resource,
                                        const std::string& own_job_uid);

}  // namespace polydra::controller::pools
