// Finds out whether something listens, by connecting and sending nothing.
#pragma once

#include <chrono>
#include <filesystem>
#include <set>
#include <string>

namespace polydra::tpu {

/// Whether any of the IP addresses accepts a connection by the deadline. All are tried at once.
bool any_listens(const std::set<std::string>& addresses, const std::string& port,
                 std::chrono::steady_clock::time_point deadline);

/// Whether something listens at a Unix socket. Never waits.
bool listens_at(const std::filesystem::path& socket);

}  // namespace polydra::tpu
