#include "tpu/rules/json.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace polydra::tpu {
namespace {

// The library's own callback could count levels, but makes parsing take quadratic time.
bool is_too_deep(std::string_view text) {
  std::int64_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= max_json_depth; ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > max_json_depth;
}

}  // namespace

nlohmann::json parse_json(std::string_view text) {
  if (is_too_deep(text)) {
    throw std::runtime_error(
        fmt::format("it is nested deeper than the limit of {} levels", max_json_depth));
  }
  auto document = nlohmann::json::parse(text, nullptr, false);
  if (document.is_discarded()) throw std::runtime_error("it is not JSON");
  return document;
}

}  // namespace polydra::tpu
