// JSON as commands print it.
#pragma once

#include "core/base/json.hpp"

namespace polydra::core {

enum class JsonLayout { indented, one_line };

/// The result is pure ASCII, so that no control character reaches a terminal.
inline std::string json_text(const Json& json, JsonLayout layout = JsonLayout::indented) {
  const int indent = layout == JsonLayout::indented ? 2 : -1;
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace polydra::core
