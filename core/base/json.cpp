#include "core/base/json.hpp"

#include <sstream>

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

/// The outermost arrays and objects beyond the limit; one that is never closed runs to the end.
/// Copying and printing a value recurse, so depth is bounded before any value is built.
std::vector<std::string_view> too_deep_in(std::string_view text) {
  std::vector<std::string_view> parts;
  std::int64_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (depth++ == max_json_depth) parts.push_back(text.substr(i));
    } else if ((c == ']' || c == '}') && --depth == max_json_depth) {
      parts.back().remove_suffix(text.size() - i - 1);
    }
  }
  return parts;
}

Json parse_shallow(std::string_view text, std::string_view what) {
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    // The library's message quotes the text, which may be a credential.
    throw Error("{} is not valid JSON, at byte {}", what, error.byte);
  } catch (const Json::exception&) {
    throw Error("{} holds a number that is out of range", what);
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view what) {
  if (!too_deep_in(text).empty()) {
    throw Error("{} is nested deeper than the limit of {} levels", what, max_json_depth);
  }
  return parse_shallow(text, what);
}

Json parse_pruned_json(std::string_view text, std::string_view what) {
  const auto parts = too_deep_in(text);
  if (parts.empty()) return parse_shallow(text, what);
  std::string pruned;
  const auto* rest = text.begin();
  for (const auto part : parts) {
    pruned.append(rest, part.begin()).append("null");
    rest = part.end();
  }
  return parse_shallow(pruned.append(rest, text.end()), what);
}

std::optional<std::vector<Json>> parse_json_objects(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (!too_deep_in(text).empty()) return std::nullopt;
  std::istringstream stream{std::string(text)};
  std::vector<Json> objects;
  try {
    while ((stream >> std::ws).peek() == '{') stream >> objects.emplace_back();
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  return stream.eof() ? std::optional(std::move(objects)) : std::nullopt;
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

TextMap text_map_of(const Json& object, std::string_view key) {
  TextMap texts;
  for (const auto& [name, value] : members_of(object, key)) {
    if (value.is_string()) texts[name] = value.get<std::string>();
  }
  return texts;
}

std::optional<std::int64_t> int_of(const Json& object, std::string_view key) {
  const auto& value = member(object, key);
  return value.is_number_integer() ? std::optional(value.get<std::int64_t>()) : std::nullopt;
}

bool bool_of(const Json& object, std::string_view key, bool fallback) {
  const auto& value = member(object, key);
  return value.is_boolean() ? value.get<bool>() : fallback;
}

std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace polydra::core
