#include "core/base/formats/lookalikes.hpp"

#include <fmt/core.h>

#include <map>

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

std::map<std::uint32_t, Lookalike> all_lookalikes() {
  using Kind = Lookalike::Kind;
  std::map<std::uint32_t, Lookalike> all;
  const auto add = [&](Kind kind, const char* name, const char* fix,
                       std::initializer_list<std::uint32_t> codes) {
    for (const auto code : codes)
      all.emplace(code, Lookalike{kind, fmt::format("{} (U+{:04X}); {}", name, code, fix)});
  };
  add(Kind::space, "a no-break space", "replace it with a space", {0xa0, 0x2007, 0x202f});
  add(Kind::space, "a typographic space", "replace it with a space",
      {0x2000, 0x2001, 0x2002, 0x2003, 0x2004, 0x2005, 0x2006, 0x2008, 0x2009, 0x200a, 0x3000});
  add(Kind::invisible, "an invisible character", "delete it",
      {0xad, 0x200b, 0x200e, 0x200f, 0x202a, 0x202c, 0x2060});
  add(Kind::invisible, "a byte order mark", "delete it", {0xfeff});
  add(Kind::quote, "a curly quote", "replace it with a straight quote",
      {0x2018, 0x2019, 0x201a, 0x201c, 0x201d, 0x201e});
  add(Kind::dash, "a typographic dash", "replace it with -", {0x2011, 0x2013, 0x2014, 0x2212});
  add(Kind::colon, "a full-width colon", "replace it with :", {0xff1a});
  add(Kind::ellipsis, "an ellipsis", "copy the whole value again", {0x2026});
  return all;
}

}  // namespace

const Lookalike* find_lookalike(std::uint32_t code) {
  static const auto all = all_lookalikes();
  if (code < 0x80) return nullptr;
  const auto found = all.find(code);
  return found == all.end() ? nullptr : &found->second;
}

const Lookalike* first_lookalike(std::string_view text) {
  while (!text.empty()) {
    const auto character = first_character(text);
    if (const auto* found = find_lookalike(character.code.value_or(0))) return found;
    text.remove_prefix(character.length);
  }
  return nullptr;
}

}  // namespace polydra::core
