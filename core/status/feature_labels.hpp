// Node labels, as a feature file of Node Feature Discovery.
#pragma once

#include <ctime>

#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

/// Those that every backend with devices gets, under polydra.dev.
TextMap common_labels(const std::string& backend, const Snapshot& snapshot);

/// Makes each value a valid one, and drops the keys that cannot be, saying so.
TextMap valid_labels(const TextMap& labels, std::vector<std::string>& problems);

std::string render_feature_file(const TextMap& labels, std::time_t expiry);

}  // namespace polydra::core
