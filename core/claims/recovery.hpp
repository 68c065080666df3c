// Records for claims that are in use although the ledger does not know them.
#pragma once

#include "core/claims/context.hpp"

namespace polydra::core {

/// From the specs that were written for them. Also clears away half-written specs.
/// Returns whether there was any.
bool recover_from_specs(const ClaimContext& context);

/// From the kubelet's checkpoint. Only before serving: later it lags behind each unprepare.
void recover_from_kubelet(const ClaimContext& context);

/// From what a vendor's own driver left behind. Each holder is imported once, ever.
void adopt_holders(const ClaimContext& context, Backend& backend);

}  // namespace polydra::core
