// How a machine is shown to the cluster, in the words of FuriosaAI's own components.
#pragma once

#include "furiosa/machine.hpp"

namespace polydra::furiosa {

void publish_devices(const Machine& machine, const std::vector<Cores>& partitions, DeviceSink out);
void publish_labels(const Machine& machine, LabelSink out);

}  // namespace polydra::furiosa
