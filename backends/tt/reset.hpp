// Resetting chips, before a tenant gets them or when an operator asks.
#pragma once

#include <polydra/claim.hpp>

#include "tt/machine.hpp"
#include "tt/settings.hpp"

namespace polydra::tt {

/// Resets those of the claim's chips that the settings and its parameters call for. It starts on
/// none unless it can have all of them to itself.
void reset_for(const Claim& claim, const Machine& machine, const Settings& settings,
               const Host& host);

/// Resets the devices whatever the setting reset says about claims, and returns once they answer.
void reset_for_operator(const Claim& devices, const Machine& machine, const Settings& settings,
                        const Host& host);

/// What an operator does about a chip that has hung, as the end of a health reason.
std::string how_to_reset(const Chip& chip, const Host& host);

/// The driver keeps a chip unusable until its reset is finished, which a killed process may not
/// have done. A failure is only logged, because the chip's health shows it.
void finish_interrupted_resets(const Claim& claim, const Machine& machine, const Host& host);

}  // namespace polydra::tt
