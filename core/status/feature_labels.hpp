// Builds node labels, and the feature file that passes them to Node Feature Discovery.
#pragma once

#include <ctime>

#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

/// Returns the labels under polydra.dev that every backend with devices gets.
TextMap common_labels(const std::string& backend, const Snapshot& snapshot);

/// Sanitizes the values, and drops each label with an invalid key, adding a problem for it.
TextMap valid_labels(const TextMap& labels, std::vector<std::string>& problems);

std::string render_feature_file(const TextMap& labels, std::time_t expiry);

}  // namespace polydra::core
