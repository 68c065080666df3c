// How a machine is shown to the cluster, in the words of Tenstorrent's own components.
#pragma once

#include "tt/machine.hpp"

namespace polydra::tt {

void publish_devices(const Machine& machine, DeviceSink out);
void publish_labels(const Machine& machine, LabelSink out);

}  // namespace polydra::tt
