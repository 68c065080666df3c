// glibc's /etc/ld.so.cache.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace polydra::nvidia {

/// The paths that a cache has for a library's name. None if the cache is damaged.
std::vector<std::string> cached_paths(std::string_view cache, std::string_view name);

}  // namespace polydra::nvidia
