#pragma once

#include "controller/objects/basics.hpp"

namespace polydra::controller {

struct PodFile {
  Json pod;
  /// Its owners, claims and whatever else came with it.
  std::vector<Json> others;
};

/// "-" is the standard input. Lists are flattened, and the first pod is the one meant.
PodFile read_pod_file(const std::string& file);

}  // namespace polydra::controller
