#pragma once

#include "core/config/options.hpp"

namespace polydra::core {

/// What a metric may say of an API request: its method, resource and code.
TextMap request_labels(const std::string& method, const std::string& path, long status);

}  // namespace polydra::core
