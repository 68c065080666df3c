// The node labels that this backend gives. It also reads labels of these names as a source, so one
// more label lists those that are its own.
#pragma once

#include "tpu/rules/slice.hpp"

namespace polydra::tpu {

/// `labelled` holds the facts in labels set by others. It is unset while those are still awaited.
KeyValues labels_for(const Slice& slice, const MergedFacts& merged,
                     const std::optional<Facts>& labelled);

KeyValues without_own_labels(KeyValues labels);

}  // namespace polydra::tpu
