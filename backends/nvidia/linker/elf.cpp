#include "nvidia/linker/elf.hpp"

#include <elf.h>

#include <cstring>
#include <vector>

namespace polydra::nvidia {
namespace {

#if defined(__x86_64__)
constexpr Elf64_Half own_machine = EM_X86_64;
#elif defined(__aarch64__)
constexpr Elf64_Half own_machine = EM_AARCH64;
#else
#error "NVIDIA's driver exists only for x86-64 and arm64"
#endif

/// Gives fewer items if the file ends first.
template <class Item>
std::vector<Item> read_items(const common::Descriptor& file, std::uint64_t offset,
                             std::size_t count) {
  constexpr std::size_t most = 4096;
  std::vector<Item> items(std::min(count, most));
  const auto size =
      ::pread(file.get(), items.data(), items.size() * sizeof(Item), static_cast<off_t>(offset));
  items.resize(size < 0 ? 0 : size / sizeof(Item));
  return items;
}

std::optional<std::uint64_t> dynamic_value(const common::Descriptor& file,
                                           const std::vector<Elf64_Phdr>& segments,
                                           Elf64_Sxword tag) {
  for (const auto& segment : segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto& entry :
         read_items<Elf64_Dyn>(file, segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn))) {
      if (entry.d_tag == tag) return entry.d_un.d_val;
    }
    break;
  }
  return std::nullopt;
}

std::optional<Elf64_Ehdr> read_library_header(const common::Descriptor& file) {
  const auto headers = read_items<Elf64_Ehdr>(file, 0, 1);
  if (headers.empty()) return std::nullopt;
  const auto& header = headers[0];
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_machine != own_machine || header.e_type != ET_DYN)
    return std::nullopt;
  return header;
}

/// Ends at the first NUL.
std::string read_text(const common::Descriptor& file, std::uint64_t offset, std::size_t longest) {
  auto text = read_items<char>(file, offset, longest);
  text.push_back('\0');
  return text.data();
}

}  // namespace

std::optional<std::string> read_soname(const common::Descriptor& file) {
  const auto header = read_library_header(file);
  if (!header) return std::nullopt;
  const auto segments = read_items<Elf64_Phdr>(file, header->e_phoff, header->e_phnum);
  const auto strings = dynamic_value(file, segments, DT_STRTAB);
  const auto name = dynamic_value(file, segments, DT_SONAME);
  if (!strings || !name) return "";
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD || *strings - segment.p_vaddr >= segment.p_filesz) continue;
    return read_text(file, segment.p_offset + *strings - segment.p_vaddr + *name, 255);
  }
  return "";
}

std::string read_note(const common::Descriptor& file, std::string_view section_name,
                      std::string_view owner) {
  const auto header = read_library_header(file);
  if (!header) return "";
  const auto sections = read_items<Elf64_Shdr>(file, header->e_shoff, header->e_shnum);
  if (header->e_shstrndx >= sections.size()) return "";
  const auto names = sections[header->e_shstrndx].sh_offset;
  for (const auto& section : sections) {
    if (section.sh_type != SHT_NOTE ||
        read_text(file, names + section.sh_name, section_name.size() + 1) != section_name)
      continue;
    const auto notes = read_items<Elf64_Nhdr>(file, section.sh_offset, 1);
    const auto start = section.sh_offset + sizeof(Elf64_Nhdr);
    if (notes.empty() || read_text(file, start, notes[0].n_namesz) != owner) return "";
    return read_text(file, start + (std::uint64_t{notes[0].n_namesz} + 3) / 4 * 4,
                     notes[0].n_descsz);
  }
  return "";
}

}  // namespace polydra::nvidia
