// A TPU shows the host no readings. They come from the workloads that hold the chips.
#pragma once

#include <polydra/claim.hpp>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>

#include "tpu/rules/machine.hpp"
#include "tpu/settings.hpp"

namespace polydra::tpu {

/// Returns within a second, whatever the workloads do.
void measure(const Machine& machine, const std::vector<Usage>& usages, const Settings& settings,
             const Host& host, ReadingSink out);

}  // namespace polydra::tpu
