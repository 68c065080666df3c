// The labels that describe a node, and which of them the controller may put on it.
#pragma once

#include "controller/objects/meta.hpp"
#include "core/base/files.hpp"

namespace polydra::controller {

/// On a Node: the keys of the labels that the controller has applied, separated by commas.
inline constexpr const char* applied_labels_annotation = "polydra.dev/applied-labels";

/// For each kind of accelerator on the PCI bus, the label that Node Feature Discovery gives it.
/// These need no kernel driver.
TextMap pci_labels(const core::fs::path& sys_dir);

/// From the agent's feature files in that directory, except those that have expired by `now`.
TextMap agent_labels(const core::fs::path& feature_dir, std::time_t now);

/// The merge patch that gives the node the reported labels, and takes away those that are no longer
/// reported. Null if it has them. A label that someone else has set is left as it is.
Json label_patch(const Meta& node, const TextMap& reported);

}  // namespace polydra::controller
