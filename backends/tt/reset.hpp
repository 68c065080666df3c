// Resetting chips before a tenant gets them.
#pragma once

#include <polydra/claim.hpp>

#include "tt/machine.hpp"
#include "tt/settings.hpp"

namespace polydra::tt {

/// Resets those of the claim's chips that the settings and its parameters call for. It starts on
/// none unless it can have all of them to itself.
void reset_for(const Claim& claim, const Machine& machine, const Settings& settings,
               const Host& host);

/// The driver keeps a chip unusable until its reset is finished, which a killed process may not
/// have done. A failure is only logged, because the chip's health shows it.
void finish_interrupted_resets(const Claim& claim, const Machine& machine, const Host& host);

}  // namespace polydra::tt
