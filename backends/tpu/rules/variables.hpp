// The variables from which libtpu and the frameworks learn what they run on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

using Variables = std::map<std::string, std::string>;

constexpr const char* slice_topology_parameter = "slice_topology";
/// The value of slice_topology which says that the pod describes its slice itself.
constexpr const char* topology_from_pod = "from-pod";

/// What a request says about the slice that its container is part of.
struct Membership {
  std::string topology{};     ///< The parameter slice_topology; empty if it is not given.
  bool joins_others = false;  ///< The pod numbers its workers or sets their bounds itself.
};

/// The variables for a container with all of the host's chips. `vbar_url` may be empty.
Variables host_variables(const Machine& machine, const std::string& vbar_url);

/// The variables for a container with the chips at `indexes`, which must be a usable set. Throws
/// std::runtime_error for a topology that these chips cannot be part of.
Variables subset_variables(const Machine& machine, const std::vector<int>& indexes,
                           const std::string& vbar_url, const Membership& membership = {});

}  // namespace polydra::tpu
