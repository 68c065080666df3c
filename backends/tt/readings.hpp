// What can be measured of a chip without opening it.
#pragma once

#include "tt/machine.hpp"

namespace polydra::tt {

void measure(const Chip& chip, const Machine& machine, const Host& host, ReadingSink out);

}  // namespace polydra::tt
