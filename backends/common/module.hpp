// A module is a part of a backend that links a large library, such as gRPC. It is a file of its
// own, so that a node which never uses that library does not pay for loading it.
#pragma once

#include <polydra/host.hpp>
#include <string>

namespace polydra::common {

/// Loads BACKEND/NAME.so and returns the table of functions that its polydra_BACKEND_NAME() gives.
/// The table's first member is the release. Throws std::runtime_error if it cannot be used.
const void* load_module(const Host& host, const std::string& backend, const std::string& name);

}  // namespace polydra::common
