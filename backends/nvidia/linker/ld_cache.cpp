#include "nvidia/linker/ld_cache.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstring>
#include <iterator>
#include <optional>
#include <set>

namespace polydra::nvidia {
namespace {

constexpr std::string_view old_magic = "ld.so-1.7.0";
constexpr std::string_view new_magic = "glibc-ld.so.cache1.1";
constexpr std::uint32_t extension_magic = 0xeaa42174;
constexpr std::uint32_t hwcaps_tag = 1;
constexpr std::uint8_t little_endian = 2;
static_assert(std::endian::native == std::endian::little);

struct OldHeader {
  std::array<char, 12> magic;
  std::uint32_t count;
};

struct OldRecord {
  std::uint32_t flags, name, path;
};

struct NewHeader {
  std::array<char, 20> magic;
  std::uint32_t count, strings_size;
  std::uint8_t byte_order;
  std::array<std::uint8_t, 3> padding;
  std::uint32_t extension;
  std::array<std::uint32_t, 3> unused;
};

struct NewRecord {
  std::uint32_t flags, name, path, os_version;
  std::uint64_t hwcap;
};

struct ExtensionHeader {
  std::uint32_t magic, count;
};

struct ExtensionSection {
  std::uint32_t tag, flags, offset, size;
};

bool holds(std::string_view file, std::uint64_t offset, std::uint64_t size) {
  return offset <= file.size() && size <= file.size() - offset;
}

/// Gives zeros for what is not in the file.
template <class Item>
Item item_at(std::string_view file, std::uint64_t offset) {
  Item item{};
  if (holds(file, offset, sizeof item)) std::memcpy(&item, file.data() + offset, sizeof item);
  return item;
}

template <class Item>
void append_item(std::string& file, const Item& item) {
  file.append(reinterpret_cast<const char*>(&item), sizeof item);
}

class StringTable {
 public:
  // A real entry has a path of its own, and a name that is no longer. Without a budget, a small
  // file whose entries all share one long string would be written back as a huge one.
  explicit StringTable(std::string_view text) : text_(text), budget_(2 * text.size()) {}

  std::optional<std::string_view> at(std::uint32_t offset, std::size_t longest) {
    if (offset >= text_.size()) return std::nullopt;
    const auto allowed = std::min(longest, budget_);
    auto found = text_.substr(offset, allowed + 1);
    found = found.substr(0, found.find('\0'));
    budget_ -= std::min(found.size(), budget_);
    return found.size() <= allowed ? std::optional(found) : std::nullopt;
  }

 private:
  std::string_view text_;
  std::size_t budget_;
};

void add_record(LdCache& cache, StringTable& strings, const NewRecord& record) {
  const auto name = strings.at(record.name, NAME_MAX);
  const auto path = strings.at(record.path, PATH_MAX);
  if (name && path)
    cache.entries.push_back({*name, *path, record.flags, record.os_version, record.hwcap});
}

std::vector<std::string_view> parse_hwcaps(std::string_view file, std::uint64_t offset) {
  const auto header = item_at<ExtensionHeader>(file, offset);
  const auto first = offset + sizeof header;
  if (offset % 4 != 0 || header.magic != extension_magic ||
      !holds(file, first, header.count * sizeof(ExtensionSection)))
    return {};
  ExtensionSection hwcaps{};
  for (std::size_t i = 0; i < header.count; ++i) {
    const auto section = item_at<ExtensionSection>(file, first + i * sizeof(ExtensionSection));
    if (!holds(file, section.offset, section.size)) return {};
    if (section.tag == hwcaps_tag) hwcaps = section;
  }
  constexpr std::size_t most = 256;  // glibc defines three.
  if (hwcaps.offset % 4 != 0 || hwcaps.size % 4 != 0 || hwcaps.size / 4 > most) return {};
  StringTable strings(file);
  std::vector<std::string_view> names;
  for (std::size_t at = 0; at < hwcaps.size; at += 4)
    names.push_back(
        strings.at(item_at<std::uint32_t>(file, hwcaps.offset + at), NAME_MAX).value_or(""));
  return names;
}

/// The loader counts an entry's offsets from `start`, but the extension's from the file's start.
LdCache parse_new_format(std::string_view file, std::size_t start) {
  const auto header = item_at<NewHeader>(file, start);
  const auto first = start + sizeof header;
  if (!holds(file, first, header.count * sizeof(NewRecord)) ||
      (header.byte_order != 0 && (header.byte_order & 3) != little_endian))
    return {};
  StringTable strings(file.substr(start));
  LdCache cache{.hwcaps = parse_hwcaps(file, header.extension)};
  for (std::size_t i = 0; i < header.count; ++i)
    add_record(cache, strings, item_at<NewRecord>(file, first + i * sizeof(NewRecord)));
  return cache;
}

bool starts_with_digit(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

/// A long number wraps around, as it does in the loader.
std::uint32_t take_number(std::string_view& text) {
  std::uint32_t number = 0;
  for (; starts_with_digit(text); text.remove_prefix(1)) number = number * 10 + (text[0] - '0');
  return number;
}

/// The order of the loader's binary search: descending, with runs of digits compared as numbers
/// and ranked above any other character.
bool is_listed_before(const CacheEntry& first, const CacheEntry& second) {
  auto left = first.name;
  auto right = second.name;
  while (true) {
    if (starts_with_digit(left) != starts_with_digit(right)) return starts_with_digit(left);
    if (starts_with_digit(left)) {
      const auto difference = static_cast<std::int32_t>(take_number(left) - take_number(right));
      if (difference != 0) return difference > 0;
      continue;
    }
    const char one = left.empty() ? '\0' : left[0];
    const char other = right.empty() ? '\0' : right[0];
    if (one != other || one == '\0') return one > other;
    left.remove_prefix(1);
    right.remove_prefix(1);
  }
}

}  // namespace

LdCache parse_cache(std::string_view file) {
  if (file.starts_with(new_magic)) return parse_new_format(file, 0);
  const auto count = item_at<OldHeader>(file, 0).count;
  const auto end = sizeof(OldHeader) + count * sizeof(OldRecord);
  if (!file.starts_with(old_magic) || end > file.size()) return {};
  const auto aligned = (end + 7) / 8 * 8;
  if (holds(file, aligned, sizeof(NewHeader)) && file.substr(aligned).starts_with(new_magic))
    return parse_new_format(file, aligned);
  LdCache cache;
  StringTable strings(file.substr(end));
  for (std::size_t i = 0; i < count; ++i) {
    const auto record = item_at<OldRecord>(file, sizeof(OldHeader) + i * sizeof(OldRecord));
    add_record(cache, strings, {record.flags, record.name, record.path, 0, 0});
  }
  return cache;
}

void prepend_entries(LdCache& cache, std::vector<CacheEntry> entries) {
  std::set<std::pair<std::string_view, std::string_view>> added;
  std::erase_if(entries,
                [&](const auto& entry) { return !added.emplace(entry.name, entry.path).second; });
  auto& old = cache.entries;
  std::erase_if(old, [&](const auto& entry) { return added.contains({entry.name, entry.path}); });
  // Numbers that wrap make the order ambiguous, so that which ldconfig chose is left as it is.
  for (auto* list : {&entries, &old}) {
    if (!std::is_sorted(list->begin(), list->end(), is_listed_before))
      std::stable_sort(list->begin(), list->end(), is_listed_before);
  }
  std::vector<CacheEntry> all;
  all.reserve(entries.size() + old.size());
  std::merge(entries.begin(), entries.end(), old.begin(), old.end(), std::back_inserter(all),
             is_listed_before);
  old = std::move(all);
}

std::string serialize_cache(const LdCache& cache) {
  const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
  const auto strings_start = sizeof(NewHeader) + cache.entries.size() * sizeof(NewRecord);
  std::string file(strings_start, '\0');
  const auto add_string = [&](std::string_view text) {
    const auto offset = narrow(file.size());
    file.append(text).push_back('\0');
    return offset;
  };
  for (std::size_t i = 0; i < cache.entries.size(); ++i) {
    const auto& entry = cache.entries[i];
    const NewRecord record{entry.flags, add_string(entry.name), add_string(entry.path),
                           entry.os_version, entry.hwcap};
    std::memcpy(&file[sizeof(NewHeader) + i * sizeof record], &record, sizeof record);
  }
  std::string hwcaps;
  for (const auto name : cache.hwcaps) append_item(hwcaps, add_string(name));
  NewHeader header{.count = narrow(cache.entries.size()),
                   .strings_size = narrow(file.size() - strings_start),
                   .byte_order = little_endian};
  new_magic.copy(header.magic.data(), header.magic.size());
  if (!hwcaps.empty()) {
    file.resize((file.size() + 3) / 4 * 4);
    header.extension = narrow(file.size());
    append_item(file, ExtensionHeader{extension_magic, 1});
    append_item(file,
                ExtensionSection{hwcaps_tag, 0, narrow(file.size() + sizeof(ExtensionSection)),
                                 narrow(hwcaps.size())});
    file += hwcaps;
  }
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

std::vector<std::string> cached_paths(std::string_view cache, std::string_view name) {
  std::vector<std::string> paths;
  for (const auto& entry : parse_cache(cache).entries) {
    if (entry.name == name && entry.flags == native_cache_flags) paths.emplace_back(entry.path);
  }
  return paths;
}

}  // namespace polydra::nvidia
