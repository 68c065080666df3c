#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::core {

using TextMap = std::map<std::string, std::string>;

/// Returns empty if there is no such key.
std::string value_of(const TextMap& texts, const std::string& key);

bool is_digit(char c);
bool is_alphanumeric(char c);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string replaced(std::string_view text, char from, char to);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
std::optional<std::int64_t> parse_int(std::string_view text);

/// What lies between the prefix and the suffix, if the text has both.
std::optional<std::string> between(std::string_view text, std::string_view prefix,
                                   std::string_view suffix);

struct Character {
  std::size_t length = 1;
  /// Nothing for a byte that is not UTF-8.
  std::optional<std::uint32_t> code{};
};
Character first_character(std::string_view text);

bool is_utf8(std::string_view text);

/// At most `limit` bytes of valid UTF-8, not ending inside a character.
std::string_view shortened(std::string_view utf8, std::size_t limit);

/// One line of valid UTF-8: control characters and stray bytes become \xNN, and excess is cut.
std::string printable(std::string_view text, std::size_t limit = 1000);

/// Someone else's text, fit to stand in a message.
std::string quote(std::string_view text);

/// The candidate that takes the fewest edits to reach; empty if there are none.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// Throws, naming the file, if it was saved as UTF-16. Drops a UTF-8 byte order mark.
std::string_view without_bom(std::string_view content, std::string_view file);

/// FNV-1a. Stored names and locks shared between releases depend on it, so it never changes.
std::uint64_t stable_hash(std::string_view text);

}  // namespace polydra::core
