// kubectl polydra cordon, drain, reset and uncordon. Each throws if it does not succeed.
#pragma once

#include "controller/kubectl/maintenance/agent_requests.hpp"

namespace polydra::controller::kubectl {

void cordon_device(Api& api, const MaintenanceOptions& options);
void drain_device(Api& api, const MaintenanceOptions& options);
void reset_device(Api& api, const MaintenanceOptions& options);
void uncordon_device(Api& api, const MaintenanceOptions& options);

}  // namespace polydra::controller::kubectl
