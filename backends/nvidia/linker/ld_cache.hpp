// glibc's /etc/ld.so.cache.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::nvidia {

/// Marks an entry as a library for glibc on this machine's architecture.
#if defined(__aarch64__)
inline constexpr std::uint32_t native_cache_flags = 0x0a03;
#else
inline constexpr std::uint32_t native_cache_flags = 0x0303;
#endif

struct CacheEntry {
  std::string_view name;
  std::string_view path;
  std::uint32_t flags = native_cache_flags;
  std::uint32_t os_version = 0;
  std::uint64_t hwcap = 0;
  bool operator==(const CacheEntry&) const = default;
};

/// Owns none of its strings.
struct LdCache {
  std::vector<CacheEntry> entries;
  std::vector<std::string_view> hwcaps;  ///< The glibc-hwcaps subdirectories that entries index.
  bool operator==(const LdCache&) const = default;
};

/// Reads the old, the compat and the new format, from anyone's file. Like the loader, it ignores a
/// damaged entry, a damaged extension, and the whole of a file whose header is damaged.
LdCache parse_cache(std::string_view file);

/// Adds entries so that the loader prefers them to others of their names, and the earlier to the
/// later. Adding them again changes nothing.
void prepend_entries(LdCache& cache, std::vector<CacheEntry> entries);

/// Writes the new format, which glibc reads from 2.2 on.
std::string serialize_cache(const LdCache& cache);

/// The paths that a cache has for a library of this architecture. None if the cache is damaged.
std::vector<std::string> cached_paths(std::string_view cache, std::string_view name);

}  // namespace polydra::nvidia
