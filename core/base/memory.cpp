#include "core/base/memory.hpp"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/fd.hpp"

namespace polydra::core {
namespace {

// A debugger, or a library that patches code, has changed pages that could not be read back.
bool is_as_in_its_file(const Fd& pagemap, std::uintptr_t first_page, std::size_t count) {
  constexpr std::uint64_t present_or_swapped = 3ULL << 62;
  constexpr std::uint64_t from_file = 1ULL << 61;
  std::vector<std::uint64_t> entries(count);
  const auto bytes = std::as_writable_bytes(std::span(entries));
  const auto offset = static_cast<off_t>(first_page * sizeof(std::uint64_t));
  return ::pread(pagemap.get(), bytes.data(), bytes.size(), offset) == std::ssize(bytes) &&
         std::all_of(entries.begin(), entries.end(), [](std::uint64_t entry) {
           return (entry & present_or_swapped) == 0 || (entry & from_file) != 0;
         });
}

int release_read_only_segments(dl_phdr_info* object, std::size_t /*size*/, void* pagemap) {
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    // Whole pages only, since a writable neighbour may share the first or the last.
    const auto first = (object->dlpi_addr + segment.p_vaddr + page - 1) / page;
    const auto end = (object->dlpi_addr + segment.p_vaddr + segment.p_memsz) / page;
    if (first >= end || !is_as_in_its_file(*static_cast<Fd*>(pagemap), first, end - first))
      continue;
    auto* address = reinterpret_cast<void*>(first * page);  // NOLINT(performance-no-int-to-ptr)
    ::madvise(address, (end - first) * page, MADV_COLD);
    ::madvise(address, (end - first) * page, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

void release_startup_pages() {
  Fd pagemap(::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  ::dl_iterate_phdr(release_read_only_segments, &pagemap);
  ::malloc_trim(0);
}

}  // namespace polydra::core
