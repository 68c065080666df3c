#pragma once

#include <optional>
#include <polydra/common/files.hpp>
#include <string>

namespace polydra::nvidia {

/// The SONAME of a shared library, which is empty if it has none. Nothing if the file is not a
/// library of this machine's architecture. The file may be anyone's.
std::optional<std::string> read_soname(const common::Descriptor& file);

}  // namespace polydra::nvidia
