#pragma once

#include "nvidia/rules/offers.hpp"

namespace polydra::nvidia {

/// Lists the devices under the names, attributes and capacities that NVIDIA's own programs use.
void publish_devices(const Machine& machine, const Settings& settings, DeviceSink out);

/// "mig-1g.10gb.me", as a resource's name and a label's have it.
std::string mig_resource(const Offer& offer);

}  // namespace polydra::nvidia
