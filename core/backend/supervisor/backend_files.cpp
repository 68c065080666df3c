#include "core/backend/supervisor/backend_files.hpp"

#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <polydra/trust.hpp>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

using Segment = ElfW(Phdr);
using DynamicEntry = ElfW(Dyn);

std::uint64_t value_of(const std::vector<DynamicEntry>& entries, std::int64_t tag) {
  const auto found = std::ranges::find(entries, tag, &DynamicEntry::d_tag);
  return found == entries.end() ? 0 : found->d_un.d_val;
}

// This reads the segments, as the dynamic linker does, since a library need not have a section
// table.
std::vector<char> string_table(const Fd& file, const std::vector<Segment>& segments,
                               const std::vector<DynamicEntry>& entries) {
  const auto address = value_of(entries, DT_STRTAB);
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return read_items<char>(file, segment.p_offset + address - segment.p_vaddr,
                              value_of(entries, DT_STRSZ));
    }
  }
  return {};
}

fs::path with_origin(std::string text, const std::string& origin) {
  for (const std::string_view token : {"${ORIGIN}", "$ORIGIN"}) {
    for (auto at = text.find(token); at != std::string::npos;
         at = text.find(token, at + origin.size()))
      text.replace(at, token.size(), origin);
  }
  return text.empty() ? "." : text;
}

// The dynamic linker searches the run path before the system's directories, even for libc.
void require_trusted_dependencies(const fs::path& library, std::vector<fs::path> directories,
                                  std::set<fs::path>& seen) {
  const auto linkage = linkage_of(library);
  for (const auto& directory : linkage.run_path) {
    try {
      require_trusted_directory(directory);
    } catch (const Untrusted& refusal) {
      throw Error("{} looks for its libraries in {}, and {}", library.filename().native(),
                  directory.native(), refusal.what());
    }
    directories.push_back(directory);
  }
  for (const auto& name : linkage.needed) {
    const bool is_path = name.has_parent_path();
    for (const auto& directory : is_path ? std::vector{fs::current_path()} : directories) {
      const auto candidate = directory / name;
      if (is_path) require_trusted_directory(candidate.parent_path());
      if (!fs::exists(fs::symlink_status(candidate))) continue;
      require_trusted_file(candidate);
      if (seen.insert(fs::canonical(candidate.parent_path()) / name.filename()).second)
        require_trusted_dependencies(candidate, directories, seen);
    }
  }
}

}  // namespace

Linkage linkage_of(const fs::path& library) {
  const Fd file(::open(library.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto header = read_items<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr)));
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_phentsize != sizeof(Segment)) {
    return {};
  }
  const auto segments =
      read_items<Segment>(file, header[0].e_phoff, header[0].e_phnum * sizeof(Segment));
  const auto dynamic = std::ranges::find(segments, ElfW(Word){PT_DYNAMIC}, &Segment::p_type);
  if (dynamic == segments.end()) return {};
  const auto entries = read_items<DynamicEntry>(file, dynamic->p_offset, dynamic->p_filesz);
  const auto strings = string_table(file, segments, entries);
  const std::string origin = library.parent_path();

  Linkage linkage;
  for (const auto& entry : entries) {
    if (entry.d_tag == DT_NULL) break;
    const bool is_run_path = entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH;
    const auto at = entry.d_un.d_val;
    if ((!is_run_path && entry.d_tag != DT_NEEDED) || at >= strings.size()) continue;
    const std::string text(&strings[at], ::strnlen(&strings[at], strings.size() - at));
    if (!is_run_path) {
      linkage.needed.push_back(with_origin(text, origin));
    } else if (!text.empty()) {
      for (const auto& part : split(text, ':'))
        linkage.run_path.push_back(with_origin(part, origin));
    }
  }
  return linkage;
}

void require_trustworthy(const fs::path& file) {
  const std::string name = file.stem();
  if (!std::ranges::all_of(name,
                           [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; })) {
    throw Error("a backend's name may have only letters, digits, - and _; rename the file");
  }
  try {
    require_trusted_file(file);
    if (!fs::is_regular_file(file)) throw Error("it is not a regular file");
    std::set<fs::path> seen;
    require_trusted_dependencies(fs::absolute(file), {}, seen);
  } catch (const std::runtime_error& refusal) {
    throw Error("{}", refusal.what());
  }
}

}  // namespace polydra::core
