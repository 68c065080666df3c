#include "core/util/memory.hpp"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

namespace polydra::core {
namespace {

int release_read_only_segments(dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) {
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    // Whole pages only, since a writable neighbour may share the first or the last.
    const auto start = (object->dlpi_addr + segment.p_vaddr + page - 1) / page * page;
    const auto end = (object->dlpi_addr + segment.p_vaddr + segment.p_memsz) / page * page;
    if (start >= end) continue;
    auto* address = reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
    ::madvise(address, end - start, MADV_COLD);
    ::madvise(address, end - start, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

void release_startup_pages() {
  ::dl_iterate_phdr(release_read_only_segments, nullptr);
  ::malloc_trim(0);
}

}  // namespace polydra::core
