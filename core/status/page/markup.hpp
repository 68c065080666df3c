// Builds HTML safely: markup() escapes every argument that is not already of the type Markup.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "core/base/text.hpp"

namespace polydra::core::page {

struct Markup {
  std::string html;

  Markup& operator+=(const Markup& more) {
    html += more.html;
    return *this;
  }
  [[nodiscard]] bool empty() const { return html.empty(); }
};

inline std::string escaped(const Markup& markup) { return markup.html; }

inline std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : printable(text)) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      html += c;
    } else {
      html += fmt::format("&#{};", int{c});
    }
  }
  return html;
}

template <class Number>
requires std::is_arithmetic_v<Number> std::string escaped(Number number) {
  return fmt::format("{}", number);
}

template <class>
using AsText = std::string;

template <class... Values>
Markup markup(fmt::format_string<AsText<Values>...> pattern, const Values&... values) {
  return {fmt::format(pattern, escaped(values)...)};
}

/// Like markup(), but returns nothing if the content is empty.
template <class Content>
Markup if_any(fmt::format_string<std::string> pattern, const Content& content) {
  return content.empty() ? Markup{} : markup(pattern, content);
}

}  // namespace polydra::core::page
