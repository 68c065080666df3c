#include "controller/rank_injection/yaml_documents.hpp"

#include "core/base/formats/yaml.hpp"

namespace polydra::controller::rank_injection {
namespace {

/// The length of the JSON object that the text starts with, or of the text if that is not closed.
std::size_t object_length(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (text[i] == '\\') ++i;
    } else if (text[i] == '{') {
      ++depth;
    } else if (text[i] == '}' && --depth == 0) {
      return i + 1;
    }
  }
  return text.size();
}

// Objects one after another, as jq prints them. Nothing if the text is anything else.
std::optional<std::vector<Json>> json_documents(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<Json> documents;
  for (text = core::trimmed(text); text.starts_with('{');) {
    const auto length = object_length(text);
    try {
      documents.push_back(core::parse_json(text.substr(0, length), "it"));
    } catch (const Error&) {
      return std::nullopt;
    }
    text = core::trimmed(text.substr(length));
  }
  return text.empty() ? std::optional(std::move(documents)) : std::nullopt;
}

}  // namespace

std::vector<Json> parse_documents(std::string_view text, const std::string& file) {
  if (text.size() > max_yaml_size)
    throw Error("{} is larger than the limit of {} bytes", file, max_yaml_size);
  // YAML lacks some of JSON, such as surrogate pairs.
  if (auto documents = json_documents(text)) return std::move(*documents);
  std::vector<Json> documents;
  for (const auto& document : core::Yaml::parse_all(text, file))
    documents.push_back(document.to_json());
  return documents;
}

std::optional<std::string> scalar_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number() || value.is_boolean()) return to_text(value);
  return std::nullopt;
}

}  // namespace polydra::controller::rank_injection
