#pragma once

#include <optional>
#include <polydra/common/files.hpp>
#include <string>
#include <string_view>

namespace polydra::nvidia {

/// The SONAME of a shared library, which is empty if it has none. Nothing if the file is not a
/// library of this machine's architecture. The file may be anyone's.
std::optional<std::string> read_soname(const common::Descriptor& file);

/// The text of the note that starts the named section of such a library, up to 4 KiB. It is empty
/// if there is no such note, or if the note has another owner.
std::string read_note(const common::Descriptor& file, std::string_view section_name,
                      std::string_view owner);

}  // namespace polydra::nvidia
