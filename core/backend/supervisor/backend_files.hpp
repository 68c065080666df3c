// What loading a backend's file would load, and whether all of that can be trusted.
#pragma once

#include <unistd.h>

#include "core/base/files.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// What a shared library tells the dynamic linker to load with it, with $ORIGIN filled in.
struct Linkage {
  std::vector<fs::path> needed{};
  /// From both DT_RPATH and DT_RUNPATH.
  std::vector<fs::path> run_path{};
};

/// Returns empty if the file is not a whole ELF file for this machine's word size, and so cannot be
/// loaded.
Linkage linkage_of(const fs::path& library);

/// A table in an ELF file. It is empty unless all of its items are there.
template <class Item>
std::vector<Item> read_items(const Fd& file, std::uint64_t offset, std::uint64_t bytes) {
  constexpr std::size_t largest_table = 256 * mib;
  if (bytes > largest_table) return {};
  std::vector<Item> items(bytes / sizeof(Item));
  const auto wanted = items.size() * sizeof(Item);
  const auto got = ::pread(file.get(), items.data(), wanted, static_cast<off_t>(offset));
  return got == static_cast<ssize_t>(wanted) ? items : std::vector<Item>();
}

/// Throws if another user could have chosen the code that loading the backend runs: the file, or
/// the libraries that its run path leads to. polydra/trust.hpp says who counts as another user.
void require_trustworthy(const fs::path& file);

}  // namespace polydra::core
