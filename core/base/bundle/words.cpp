#include "core/base/bundle/words.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::string_view uuid_pattern = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
constexpr std::string_view secret_kind = "secret";

/// A word that announces a name or a secret, also in the plural, and the kind of what follows it.
struct Marker {
  std::string_view word;
  std::string_view kind;
};

constexpr auto markers = std::to_array<Marker>({
    {"namespace", "namespace"},
    {"serviceaccount", "namespace"},
    {"pod", "pod"},
    {"job", "pod"},
    {"container", "container"},
    {"claim", "claim"},
    {"holder", "claim"},
    {"resourceclaim", "claim"},
    {"resourceclaimtemplate", "claim"},
    {"request", "request"},
    {"user", "user"},
    {"by", "user"},
    {"bearer", secret_kind},
    {"key", secret_kind},
    {"password", secret_kind},
    {"secret", secret_kind},
    {"token", secret_kind},
});

bool is_among(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

bool is_hex_digit(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

bool is_word_byte(char c) { return is_alphanumeric(c) || c == '_' || (c & 0x80) != 0; }

bool is_joiner(char c) { return c == '-' || c == '.' || c == '@'; }

bool starts_with_uuid(std::string_view text) {
  return std::ranges::equal(
      text.substr(0, uuid_pattern.size()), uuid_pattern,
      [](char c, char wanted) { return wanted == 'x' ? is_hex_digit(c) : c == wanted; });
}

/// Of the IPv6 or MAC address that the text starts with, or 0. Times and PCI addresses have fewer
/// colons, and never two together.
std::size_t address_length(std::string_view text) {
  constexpr std::ptrdiff_t colons_in_a_mac = 5;
  std::string_view run(text.begin(), std::ranges::find_if_not(
                                         text, [](char c) { return is_hex_digit(c) || c == ':'; }));
  if (run.ends_with(':') && !run.ends_with("::")) run.remove_suffix(1);
  const bool is_address =
      run.find("::") != std::string_view::npos || std::ranges::count(run, ':') >= colons_in_a_mac;
  return is_address ? run.size() : 0;
}

/// The text starts with a word.
std::size_t word_length(std::string_view text) {
  if (starts_with_uuid(text)) return uuid_pattern.size();
  std::size_t length = std::max<std::size_t>(address_length(text), 1);
  for (std::size_t i = length; i < text.size() && !starts_with_uuid(text.substr(i)); ++i) {
    if (is_word_byte(text[i])) {
      length = i + 1;
    } else if (!is_joiner(text[i])) {
      break;
    }
  }
  return length;
}

std::vector<Word> split_into_words(std::string_view line) {
  std::vector<Word> words;
  while (true) {
    const std::size_t start = std::ranges::find_if(line, is_word_byte) - line.begin();
    if (start == line.size()) return words;
    words.push_back({line.substr(start, word_length(line.substr(start))), line.substr(0, start)});
    line.remove_prefix(start + words.back().text.size());
  }
}

const Marker* find_marker(std::string_view word) {
  const auto lower = lower_case(word);
  const auto singular =
      std::string_view(lower).substr(0, lower.size() - (lower.ends_with('s') ? 1 : 0));
  const auto* const found = std::ranges::find(markers, singular, &Marker::word);
  return found == markers.end() ? nullptr : found;
}

void mark_by_neighbours(Word& word, const Word& before) {
  const auto* marker = find_marker(before.text);
  const bool is_secret = marker != nullptr && marker->kind == secret_kind;
  if (marker != nullptr) word.kind = marker->kind;
  if ((marker != nullptr && is_among(word.gap, {" ", "/", ":", "="})) ||
      (is_secret && word.gap == ": ")) {
    word.place = lower_case(before.text);
  } else if (word.gap == "=") {
    word.place = assigned_place;
  } else if (before.text == "not" && before.gap.ends_with(", ")) {
    // As in "note must be text, not 5", where the 5 is a claim's parameter.
    word.place = "not";
    word.kind = "value";
  }
}

// Most words follow a comma in some message, so this place is told by the next word too.
void mark_after_name(Word& word, const Word* next) {
  if (!is_among(word.gap, {",", ", ", ":", "/"}) || find_marker(word.text) != nullptr) return;
  const bool starts_clause = next != nullptr && next->gap == " ";
  word.place_after_name = std::string(listed_place) += starts_clause ? next->text : "";
}

/// The words are those between the slashes of one path.
void mark_path(std::span<Word> path) {
  const auto first = path.front().text;
  if (path.front().gap.ends_with('/')) {
    // The chart's agent sees the node's root as /host.
    const auto top = first == "host" ? path[1].text : first;
    for (auto& word : path) word.in_kernel_path = is_among(top, {"dev", "sys", "proc"});
    return;
  }
  // The first part of NAMESPACE/NAME has no dot, unlike that of a resource's or a driver's name.
  if (first[0] < 'a' || first[0] > 'z' || first.find('.') != std::string_view::npos) return;
  const std::string whole(first.begin(), path.back().text.end());
  for (auto& word : path.subspan(1))
    word.kind = path.front().kind == "word" ? "name" : path.front().kind;
  path.front().kind = "namespace";
  for (auto& word : path) word.place = whole;
}

void mark_paths(std::span<Word> words) {
  while (!words.empty()) {
    std::size_t length = 1;
    while (length < words.size() && words[length].gap == "/") ++length;
    if (length > 1) mark_path(words.first(length));
    words = words.subspan(length);
  }
}

// Messages quote what someone else has written. After a stray quote, no closing one is believed.
void mark_quoted(std::vector<Word>& words, std::string_view line) {
  const bool balanced = std::ranges::count(line, '"') % 2 == 0;
  std::ptrdiff_t quotes = 0;
  for (auto& word : words) {
    quotes += std::ranges::count(word.gap, '"');
    if (quotes % 2 == 1 || (quotes > 0 && !balanced)) word.place = '"';
  }
}

/// Each run of digits becomes one 9.
std::string shape_of(std::string_view word) {
  std::string shape;
  for (const char c : word) {
    if (!is_digit(c) || !shape.ends_with('9')) shape += is_digit(c) ? '9' : c;
  }
  return shape;
}

}  // namespace

std::vector<Word> words_of(std::string_view line) {
  auto words = split_into_words(line);
  for (std::size_t i = 1; i < words.size(); ++i) {
    mark_by_neighbours(words[i], words[i - 1]);
    mark_after_name(words[i], i + 1 < words.size() ? &words[i + 1] : nullptr);
    // As in "USER asked to cordon chip-0".
    if (words[i].text == "asked" && words[i].gap == " ") {
      words[i - 1].place = "asked";
      words[i - 1].kind = "user";
    }
  }
  mark_paths(words);
  mark_quoted(words, line);
  for (auto& word : words) {
    if (starts_with_uuid(word.text)) word.kind = "uid";
    if (address_length(word.text) > 0) word.kind = "address";
  }
  return words;
}

bool is_figure(std::string_view word) {
  constexpr std::size_t longest = 20;
  if (word.size() > longest) return false;
  const auto digits = word.starts_with("0x") ? word.substr(2) : word;
  if ((digits != word || word.size() <= 2) && std::ranges::all_of(digits, is_hex_digit))
    return true;
  const auto shape = shape_of(word);
  if (is_among(shape, {"9.9.9", "v9", "v9.9", "v9.9.9", "9-9", "9x9", "9x9x9", "9-9-9", "9-9-9T9"}))
    return true;
  const auto unit = std::string_view(shape).substr(shape.starts_with("9.9") ? 3 : 1);
  return shape.starts_with('9') &&
         is_among(unit, {"",   "Z",  "ms", "s",  "m",  "h",  "C",  "W",   "K",   "M",  "G",
                         "Ki", "Mi", "Gi", "Ti", "kB", "MB", "GB", "KiB", "MiB", "GiB"});
}

std::string without_url_credentials(std::string_view text) {
  std::string result;
  for (auto scheme_end = text.find("://"); scheme_end != std::string_view::npos;
       scheme_end = text.find("://")) {
    result += text.substr(0, scheme_end + 3);
    text.remove_prefix(scheme_end + 3);
    // A password may have a slash or an @ that no one has escaped.
    const auto at = text.substr(0, text.find_first_of(" \t\n")).rfind('@');
    if (at == std::string_view::npos) continue;
    result += "***";
    text.remove_prefix(at);
  }
  return result += text;
}

}  // namespace polydra::core
