// All state is lines of "<CRC-32> <JSON>". The checksum covers the stored bytes, not their meaning,
// so it still holds for a release that does not know all of the fields.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "core/base/files.hpp"

namespace polydra::core {

inline constexpr int state_format = 1;
inline constexpr std::size_t max_state_file_size = 64 * mib;

/// Returns the whole line: the checksum, the JSON and a newline.
std::string add_checksum(std::string_view json);

/// Takes a line without its newline. Throws unless it is an intact JSON object in a format that
/// this release knows.
nlohmann::json verify_checksum(std::string_view line);

/// Returns nothing if there is no such file, and empty if the disk or something else has ruined it.
/// Throws where the fault is not the file's, such as a lack of descriptors.
std::optional<std::string> read_state_bytes(const fs::path& file);

/// Moves a damaged file out of the way, keeping it for whoever investigates, and says so.
void set_aside(const fs::path& file, const fs::path& damaged_dir, std::string_view cause);

/// Durably replaces a file of one line, adding the format version.
void write_state(const fs::path& file, nlohmann::json value);

/// Passes such a file to `take`. False if there is none, or if it had to be set aside because it is
/// damaged or `take` threw.
bool read_state(const fs::path& file, const fs::path& damaged_dir,
                const std::function<void(const nlohmann::json&)>& take);

}  // namespace polydra::core
