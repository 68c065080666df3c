#pragma once

#include <chrono>
#include <set>
#include <string>

namespace polydra::tpu {

/// Whether any of the IP addresses takes a connection at that port. Tries all at once.
bool any_listens(const std::set<std::string>& addresses, const std::string& port,
                 std::chrono::steady_clock::time_point deadline);

}  // namespace polydra::tpu
