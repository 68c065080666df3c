#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/base/text.hpp"

namespace polydra::core {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 64;

/// Throws, naming `what`, unless the text is JSON of at most max_json_depth levels.
Json parse_json(std::string_view text, std::string_view what);

/// Like parse_json, but what lies deeper becomes null. It is for the API server's objects, of which
/// one tenant's must not hide all others.
Json parse_pruned_json(std::string_view text, std::string_view what);

/// Objects one after another, as jq prints them. Returns nothing if the text is anything else.
std::optional<std::vector<Json>> parse_json_objects(std::string_view text);

/// Returns null if `object` is not an object or lacks the member, so that look-ups can be chained.
const Json& member(const Json& object, std::string_view key);

/// Returns empty unless the member is a string.
std::string text_of(const Json& object, std::string_view key);

/// Returns empty unless the member is an array.
const Json::array_t& items_of(const Json& object, std::string_view key);

/// The strings in an array member.
std::vector<std::string> texts_of(const Json& object, std::string_view key);

/// Returns empty unless the member is an object.
const Json::object_t& members_of(const Json& object, std::string_view key);

/// The strings in an object member.
TextMap text_map_of(const Json& object, std::string_view key);

/// Nothing unless the member is a whole number.
std::optional<std::int64_t> int_of(const Json& object, std::string_view key);

bool bool_of(const Json& object, std::string_view key, bool fallback = false);

/// Compact. Bytes that are not UTF-8 are replaced rather than thrown at.
std::string to_text(const Json& json);

}  // namespace polydra::core
