// Makes records for claims that are in use although the ledger does not know them.
#pragma once

#include "core/claims/context.hpp"

namespace polydra::core {

struct Recovery {
  bool found_any = false;
  std::vector<std::string> problems{};
};

/// Recovers claims from the CDI specs that were written for them, and removes specs that name no
/// device.
Recovery recover_from_specs(const ClaimContext& context);

/// Recovers claims from the kubelet's checkpoint too. That lags behind each unprepare, so this is
/// only for the agent's start.
Recovery recover_all(const ClaimContext& context);

/// Imports the claims that a vendor's own driver has prepared. Each is imported once, ever.
void adopt_holders(const ClaimContext& context, BackendApi& backend);

}  // namespace polydra::core
