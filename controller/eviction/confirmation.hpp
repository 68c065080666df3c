// A watch can lag without a sign, and a deletion cannot be undone, so these ask the API server.
#pragma once

#include "controller/eviction/verdict.hpp"

namespace polydra::controller::eviction {

/// Nothing if it is gone, replaced, finished or being deleted.
std::optional<ExtendedPod> read_again(Api& api, const ExtendedPod& pod);

/// From the claim and the taint's source as they are now. Nothing unless it is due.
std::optional<Verdict> confirmed(Api& api, const Suspicion& suspicion);

}  // namespace polydra::controller::eviction
