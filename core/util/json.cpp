#include "core/util/json.hpp"

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

// Copying and printing a value recurse, so depth is bounded before any value is built.
bool is_too_deep(std::string_view text) {
  int depth = 0;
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

Json parse_json(std::string_view text, std::string_view what) {
  if (is_too_deep(text)) {
    throw Error("{} is nested deeper than the limit of {} levels", what, max_json_depth);
  }
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    // The library's message quotes the text, which may be a credential.
    throw Error("{} is not valid JSON, at byte {}", what, error.byte);
  } catch (const Json::exception&) {
    throw Error("{} holds a number that is out of range", what);
  }
}

const Json& member(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string text_of(const Json& object, std::string_view key) {
  const auto& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

const Json::array_t& items_of(const Json& object, std::string_view key) {
  static const Json::array_t none;
  const auto& value = member(object, key);
  return value.is_array() ? value.get_ref<const Json::array_t&>() : none;
}

std::vector<std::string> texts_of(const Json& object, std::string_view key) {
  std::vector<std::string> texts;
  for (const auto& item : items_of(object, key)) {
    if (item.is_string()) texts.push_back(item.get<std::string>());
  }
  return texts;
}

const Json::object_t& members_of(const Json& object, std::string_view key) {
  static const Json::object_t none;
  const auto& value = member(object, key);
  return value.is_object() ? value.get_ref<const Json::object_t&>() : none;
}

std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace polydra::core
