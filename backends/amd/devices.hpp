// What is published of a machine, under the names of AMD's DRA driver, plugin and node labeller.
#pragma once

#include "machine.hpp"

namespace polydra::amd {

/// With `mixed_names`, a device plugin's resource is named after the partition profile.
void publish_devices(const Machine& machine, bool mixed_names, DeviceSink out);

void publish_labels(const Machine& machine, LabelSink out);

/// The profiles of the devices that exist without a claim.
std::set<std::string> profiles_of(const Machine& machine);

}  // namespace polydra::amd
