#pragma once

#include <polydra/host.hpp>

#include "machine.hpp"

namespace polydra::amd {

/// Reports the claims in the checkpoint of AMD's DRA driver. Throws if that file is corrupt.
void adopt_claims(const Machine& machine, const Host& host, AdoptionSink out);

}  // namespace polydra::amd
