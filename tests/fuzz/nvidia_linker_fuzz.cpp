// An image's /etc/ld.so.cache and libraries, which the NVIDIA hook reads as root.
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "nvidia/linker/elf.hpp"
#include "nvidia/linker/ld_cache.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace polydra;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  auto cache = nvidia::parse_cache(bytes);
  const nvidia::CacheEntry ours{"libcuda.so.1", "/usr/lib64/libcuda.so.1"};
  nvidia::prepend_entries(cache, {ours});
  if (std::ranges::count(cache.entries, ours) != 1) std::abort();
  const auto written = nvidia::serialize_cache(cache);
  if (written.size() > 8 * size + 256 || nvidia::parse_cache(written) != cache) std::abort();

  const common::Descriptor file(::memfd_create("library", 0));
  if (::write(file.get(), data, size) != static_cast<ssize_t>(size)) std::abort();
  const auto soname = nvidia::read_soname(file);
  const auto note = nvidia::read_note(file, ".note.cuda.fwd_compatibility", "NVIDIA Corporation");
  if (soname.value_or("").size() > 255 || note.size() > (soname ? 4096 : 0)) std::abort();
  return 0;
}
