#include "core/backend/host/library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <cstring>

#include "core/backend/host/abi_values.hpp"
#include "core/backend/protocol/channel.hpp"
#include "core/base/error.hpp"

namespace polydra::core {
namespace {

constexpr const char* entry_symbol = "dra_backend_entry";

// The dynamic linker maps a truncated library without complaint, and then dies of SIGBUS.
void require_whole_elf(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw BackendError(Fault::not_loadable, "{}", SystemError("read", "it").what());
  ElfW(Ehdr) header{};
  if (::read(file.get(), &header, sizeof header) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    throw BackendError(Fault::not_loadable, "it is not an ELF shared library");
  }
  const auto needed = header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
  const auto size = fs::file_size(path);
  const bool our_word_size = header.e_ident[EI_CLASS] == (sizeof(void*) == 8 ? 2 : 1);
  if (our_word_size && size < needed) {
    throw BackendError(Fault::not_loadable,
                       "it is cut short, at {} of {} bytes; was it copied completely?", size,
                       needed);
  }
}

void require_usable(const dra_backend& table) {
  if (table.abi_major != DRA_ABI_MAJOR) {
    throw BackendError(
        Fault::bad_table, "it is built for ABI {}.{} and this release runs ABI {}.x; {}",
        table.abi_major, table.abi_minor, DRA_ABI_MAJOR,
        table.abi_major > DRA_ABI_MAJOR ? "upgrade Polydra" : "set abi_major in its table");
  }
  const char* missing = table.describe == nullptr    ? "describe"
                        : table.enumerate == nullptr ? "enumerate"
                        : table.edits == nullptr     ? "edits"
                                                     : nullptr;
  if (missing != nullptr) {
    throw BackendError(Fault::bad_table, "its table of {} bytes lacks the required call {}",
                       table.struct_size, missing);
  }
}

}  // namespace

dra_backend load_backend(const fs::path& file) {
  require_whole_elf(file);
  // Never unloaded: a vendor's threads and exit handlers may still be in its code.
  void* const library = ::dlopen(fs::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw BackendError(Fault::not_loadable, "it cannot be loaded: {}", ::dlerror());
  void* const entry = ::dlsym(library, entry_symbol);
  if (entry == nullptr) {
    throw BackendError(Fault::not_loadable, "it is not a backend, since it does not export {}",
                       entry_symbol);
  }
  const auto* given = reinterpret_cast<decltype(&dra_backend_entry)>(entry)();
  if (given == nullptr) throw BackendError(Fault::bad_table, "its {} returned NULL", entry_symbol);
  const auto table = full_size(given);
  require_usable(table);
  return table;
}

}  // namespace polydra::core
