// Records for claims that are in use although the ledger does not know them.
#pragma once

#include "core/claims/context.hpp"

namespace polydra::core {

struct Recovery {
  bool found_any = false;
  std::vector<std::string> problems{};
};

/// From the specs that were written for them. Also clears away specs that name no device.
Recovery recover_from_specs(const ClaimContext& context);

/// Also from the kubelet's checkpoint. Only for the start: it lags behind each unprepare.
Recovery recover_all(const ClaimContext& context);

/// A warning for each claim that DRA mode prepared, and that no other mode can unprepare.
std::vector<std::string> stranded_claims(const ClaimContext& context);

/// From what a vendor's own driver left behind. Each holder is imported once, ever.
void adopt_holders(const ClaimContext& context, Backend& backend);

}  // namespace polydra::core
