#include "core/base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <numeric>

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

/// Whatever moves the cursor, reorders the text around it or cannot be seen. The joiners U+200C and
/// U+200D are not among them, since several scripts need them for spelling.
bool is_control(std::uint32_t code) {
  constexpr std::array<std::pair<std::uint32_t, std::uint32_t>, 12> ranges{{
      {0x0000, 0x001f},    // C0
      {0x007f, 0x009f},    // DEL and C1
      {0x00ad, 0x00ad},    // Soft hyphen
      {0x061c, 0x061c},    // Arabic letter mark
      {0x180e, 0x180e},    // Mongolian vowel separator
      {0x200b, 0x200b},    // Zero-width space
      {0x200e, 0x200f},    // Direction marks
      {0x2028, 0x202e},    // Line and paragraph separators, embeddings and overrides
      {0x2060, 0x206f},    // Invisible operators, and isolates
      {0xfeff, 0xfeff},    // Byte order mark
      {0xfff9, 0xfffb},    // Interlinear annotations
      {0xe0000, 0xe007f},  // Tags
  }};
  return std::ranges::any_of(
      ranges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    auto diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto substitution = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({substitution, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

std::string shift_letters(std::string_view text, char from_a, char to_a) {
  std::string result(text);
  for (char& c : result) {
    if (c >= from_a && c < from_a + 26) c = static_cast<char>(c - from_a + to_a);
  }
  return result;
}

}  // namespace

std::string value_of(const TextMap& texts, const std::string& key) {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_alphanumeric(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string lower_case(std::string_view text) { return shift_letters(text, 'A', 'a'); }
std::string upper_case(std::string_view text) { return shift_letters(text, 'a', 'A'); }

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string replaced(std::string_view text, char from, char to) {
  std::string result(text);
  std::ranges::replace(result, from, to);
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> items;
  while (true) {
    const auto end = text.find(separator);
    items.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return items;
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

std::optional<std::int64_t> parse_int(std::string_view text) {
  std::int64_t value = 0;
  const auto result = std::from_chars(text.begin(), text.end(), value);
  if (result.ec != std::errc() || result.ptr != text.end()) return std::nullopt;
  return value;
}

std::optional<std::string> between(std::string_view text, std::string_view prefix,
                                   std::string_view suffix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  text.remove_prefix(prefix.size());
  if (!text.ends_with(suffix)) return std::nullopt;
  text.remove_suffix(suffix.size());
  return std::string(text);
}

Character first_character(std::string_view text) {
  namespace utf = boost::locale::utf;
  const auto* position = text.begin();
  const auto code = utf::utf_traits<char>::decode(position, text.end());
  if (code == utf::illegal || code == utf::incomplete) return {};
  return {static_cast<std::size_t>(position - text.begin()), code};
}

bool is_utf8(std::string_view text) {
  if (is_plain_ascii(text)) return true;
  while (!text.empty()) {
    const auto character = first_character(text);
    if (!character.code) return false;
    text.remove_prefix(character.length);
  }
  return true;
}

std::string_view shortened(std::string_view utf8, std::size_t limit) {
  if (utf8.size() <= limit) return utf8;
  while (limit > 0 && (utf8[limit] & 0xc0) == 0x80) --limit;
  return utf8.substr(0, limit);
}

std::string printable(std::string_view text, std::size_t limit) {
  if (text.size() <= limit && is_plain_ascii(text)) return std::string(text);
  std::string result;
  while (!text.empty() && result.size() <= limit) {
    const auto character = first_character(text);
    const auto bytes = text.substr(0, character.length);
    if (character.code && !is_control(*character.code)) {
      result += bytes;
    } else {
      for (const char byte : bytes) {
        result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
      }
    }
    text.remove_prefix(character.length);
  }
  return result.size() <= limit ? result : std::string(shortened(result, limit - 3)) + "...";
}

std::string quote(std::string_view text) { return '"' + printable(text, 200) + '"'; }

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  const auto folded = lower_case(word.substr(0, 100));
  const auto best = std::ranges::min_element(candidates, [&](const auto& a, const auto& b) {
    return edit_distance(folded, lower_case(a)) < edit_distance(folded, lower_case(b));
  });
  return best == candidates.end() ? "" : *best;
}

std::string_view without_bom(std::string_view content, std::string_view file) {
  if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff") ||
      content.substr(0, 2).find('\0') != std::string_view::npos) {
    throw Error("{} is saved as UTF-16; save it as UTF-8", file);
  }
  if (content.starts_with("\xef\xbb\xbf")) content.remove_prefix(3);
  return content;
}

std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace polydra::core
