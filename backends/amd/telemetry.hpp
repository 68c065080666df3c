#pragma once

#include <polydra/host.hpp>

#include "machine.hpp"

namespace polydra::amd {

/// Each device has its own memory. All else is the whole GPU's, and is given for its first device.
void report_readings(const Machine& machine, const Host& host, ReadingSink out);

}  // namespace polydra::amd
