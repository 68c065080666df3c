#include "nvidia/linker/ld_cache.hpp"

#include <cstdint>
#include <cstring>

namespace polydra::nvidia {

std::vector<std::string> cached_paths(std::string_view cache, std::string_view name) {
  constexpr std::size_t header_size = 48;
  constexpr std::size_t entry_size = 24;
  const auto start = cache.find("glibc-ld.so.cache1.1");
  if (start == std::string_view::npos || cache.size() - start < header_size) return {};
  cache.remove_prefix(start);
  const auto word = [&](std::size_t offset) {
    std::uint32_t value = 0;
    std::memcpy(&value, cache.data() + offset, sizeof value);
    return value;
  };
  const auto text = [&](std::size_t offset) {
    const auto rest = cache.substr(std::min(offset, cache.size()));
    return rest.substr(0, rest.find('\0'));
  };
  std::vector<std::string> paths;
  const auto count = std::min<std::size_t>(word(20), (cache.size() - header_size) / entry_size);
  for (std::size_t i = 0; i < count; ++i) {
    const auto entry = header_size + i * entry_size;
    if (text(word(entry + 4)) == name) paths.emplace_back(text(word(entry + 8)));
  }
  return paths;
}

}  // namespace polydra::nvidia
