// The 1 GiB pages in which tt-umd keeps a chip's DMA buffers, unless an IOMMU translates for it.
#pragma once

#include <polydra/claim.hpp>

#include "tt/machine.hpp"

namespace polydra::tt {

void mount_hugepages(const Host& host, EditSink out);

/// Adds to the machine's problems whatever keeps workloads from the pages that its chips need.
void check_hugepages(const Host& host, Machine& machine);

/// Removes the files that hold the DMA buffers of the claim's chips. They outlive their process,
/// with its data and its pages. A failure is only logged, since the chips work all the same.
void remove_dma_buffers(const Claim& claim, const Machine& machine, const Host& host);

}  // namespace polydra::tt
