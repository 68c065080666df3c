// The environment from which libtpu and the frameworks learn what they run on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

using Variables = std::map<std::string, std::string>;

/// For a container with all of the host's chips. `node_ip` may be empty.
Variables host_variables(const Machine& machine, const std::string& node_ip);

/// For a container with the chips at `indexes`, which must be a usable set.
Variables subset_variables(const Machine& machine, const std::vector<int>& indexes,
                           const std::string& node_ip);

/// The name of the variable that says which claim holds a device.
std::string claim_variable(const std::string& device_name);

/// Whether one of the patterns is the name, or its beginning followed by "*".
bool is_omitted(const std::string& name, const std::vector<std::string>& patterns);

}  // namespace polydra::tpu
