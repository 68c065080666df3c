#include "core/cli/conformance/exports.hpp"

#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/backend/supervisor/linkage.hpp"

namespace polydra::core {
namespace {

constexpr std::array<std::string_view, 9> made_by_linkers{
    "_init",       "_fini",         "_edata",      "_end",      "__end__",
    "__bss_start", "__bss_start__", "__bss_end__", "_bss_end__"};

}  // namespace

std::optional<std::vector<Export>> exports_of(const fs::path& library) {
  const Fd file(::open(library.c_str(), O_RDONLY | O_CLOEXEC));
  const auto header = read_items<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr)));
  if (header.empty()) return std::nullopt;
  const auto sections =
      read_items<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum * sizeof(ElfW(Shdr)));
  const auto table = std::find_if(sections.begin(), sections.end(), [](const auto& section) {
    return section.sh_type == SHT_DYNSYM;
  });
  if (table == sections.end() || table->sh_link >= sections.size()) return std::nullopt;
  const auto& texts = sections[table->sh_link];
  const auto names = read_items<char>(file, texts.sh_offset, texts.sh_size);

  std::vector<Export> exports;
  for (const auto& symbol : read_items<ElfW(Sym)>(file, table->sh_offset, table->sh_size)) {
    const auto binding = ELF64_ST_BIND(symbol.st_info);
    // An absolute symbol is the name of a symbol version.
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || binding == STB_LOCAL ||
        symbol.st_name >= names.size()) {
      continue;
    }
    const char* start = &names[symbol.st_name];
    std::string name(start, ::strnlen(start, names.size() - symbol.st_name));
    if (std::count(made_by_linkers.begin(), made_by_linkers.end(), name) > 0) continue;
    exports.push_back({std::move(name), binding != STB_GLOBAL});
  }
  return exports;
}

}  // namespace polydra::core
