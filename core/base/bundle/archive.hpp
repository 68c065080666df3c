#pragma once

#include <ctime>

#include "core/base/text.hpp"

namespace polydra::core {

/// The files are contents by path. A path may have up to 99 bytes.
std::string gzipped_tar(const TextMap& files, std::time_t time);

// In these two, an empty name or "-" stands for standard output.

/// Throws UsageError if the archive would go to a terminal.
void require_archive_destination(const std::string& file);
void write_archive(const std::string& file, std::string_view archive);

}  // namespace polydra::core
