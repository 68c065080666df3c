#pragma once

#include "core/claims/context.hpp"

namespace polydra::core {

/// Takes a claim from wherever it stands to prepared, with its spec written, or throws. What a new
/// claim's failure leaves half done is undone. `on_busy` is called if another claim is in the way.
/// `claim` is given where it is the agent's own, and otherwise set once it has been read.
Record prepare_claim(const ClaimContext& context, const ClaimRef& ref, std::optional<Claim>& claim,
                     const CallContext& call, const std::function<void()>& on_busy);

}  // namespace polydra::core
