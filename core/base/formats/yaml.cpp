#include "core/base/formats/yaml.hpp"

#include "core/base/error.hpp"
#include "core/base/formats/yaml_tree.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

bool is_null_node(const YamlNode& node) {
  return node.is_typed && is_any_of(node.text, {"", "~", "null", "Null", "NULL"});
}

bool is_merge_key(const YamlNode& key) { return key.is_typed && key.text == "<<"; }

/// The maps that the value of a << names. Earlier ones win.
std::vector<YamlNode::Pointer> merged_maps(const YamlNode::Pointer& value,
                                           const std::string& file) {
  auto maps = value->kind == YamlNode::Kind::list ? value->children : std::vector{value};
  for (const auto& map : maps) {
    if (map->kind != YamlNode::Kind::map)
      throw Error("{}:{}: << must be given a map, or a list of maps", file, value->line);
  }
  return maps;
}

YamlNode::Pointer value_in(const YamlNode& map, std::string_view key, const std::string& file) {
  const auto& children = map.children;
  for (auto i = children.size(); i > 0; i -= 2) {
    if (children[i - 2]->text == key) return children[i - 1];
  }
  for (std::size_t i = 0; i < children.size(); i += 2) {
    if (!is_merge_key(*children[i])) continue;
    for (const auto& merged : merged_maps(children[i + 1], file)) {
      if (auto value = value_in(*merged, key, file)) return value;
    }
  }
  return nullptr;
}

Json scalar_json(const YamlNode& node, const std::string& file) {
  require_as_it_looks(node, file);
  const auto& text = node.text;
  if (!node.is_typed) return text;
  if (is_null_node(node)) return nullptr;
  if (is_any_of(text, {"true", "True", "TRUE"})) return true;
  if (is_any_of(text, {"false", "False", "FALSE"})) return false;
  if (!is_digit(text.front()) && text.front() != '-') return text;
  auto number = Json::parse(text, nullptr, false);
  return number.is_number() ? number : Json(text);
}

Json node_json(const YamlNode& node, const std::string& file) {
  if (node.kind == YamlNode::Kind::scalar) return scalar_json(node, file);
  const auto& children = node.children;
  if (node.kind == YamlNode::Kind::list) {
    auto list = Json::array();
    for (const auto& child : children) list.push_back(node_json(*child, file));
    return list;
  }
  auto map = Json::object();
  std::vector<YamlNode::Pointer> merged;
  for (std::size_t i = 0; i < children.size(); i += 2) {
    const auto& key = *children[i];
    if (is_merge_key(key)) {
      for (auto& one : merged_maps(children[i + 1], file)) merged.push_back(std::move(one));
    } else if (!map.emplace(key.text, node_json(*children[i + 1], file)).second) {
      throw Error("{}:{}: the key {} is repeated; is a --- missing?", file, key.line,
                  quote(key.text));
    }
  }
  for (const auto& one : merged) {
    const auto more = node_json(*one, file);
    map.insert(more.begin(), more.end());
  }
  return map;
}

}  // namespace

std::vector<Yaml> Yaml::parse_all(std::string_view content, const std::string& file) {
  std::vector<Yaml> documents;
  for (auto& tree : read_yaml_trees(content, file)) {
    if (!is_null_node(*tree)) documents.push_back({file, std::move(tree)});
  }
  return documents;
}

Yaml Yaml::parse(std::string_view content, const std::string& file) {
  const auto documents = parse_all(content, file);
  return documents.empty() ? Yaml(file) : documents.front();
}

bool Yaml::exists() const { return node_ && !is_null_node(*node_); }

std::string Yaml::where() const { return node_ ? fmt::format("{}:{}", file_, node_->line) : file_; }

Yaml Yaml::operator[](std::string_view key) const {
  if (!exists()) return *this;
  require_as_it_looks(*node_, file_);
  if (node_->kind != YamlNode::Kind::map)
    throw Error("{}: expected a mapping with the key {}", where(), key);
  return {file_, value_in(*node_, key, file_)};
}

std::vector<Yaml> Yaml::items() const {
  if (!exists()) return {};
  require_as_it_looks(*node_, file_);
  if (node_->kind != YamlNode::Kind::list) throw Error("{}: expected a list", where());
  std::vector<Yaml> items;
  items.reserve(node_->children.size());
  for (const auto& child : node_->children) items.push_back({file_, child});
  return items;
}

std::string Yaml::text() const {
  if (!exists()) return "";
  if (node_->kind != YamlNode::Kind::scalar)
    throw Error("{}: expected text, not a list or a mapping", where());
  require_as_it_looks(*node_, file_);
  // A path or an argument would silently end there.
  if (node_->text.find('\0') != std::string::npos)
    throw Error("{}: this value has a NUL character", where());
  return node_->text;
}

bool Yaml::is_true() const {
  const auto word = lower_case(text());
  if (is_any_of(word, {"true", "yes", "y", "on"})) return true;
  if (!exists() || is_any_of(word, {"false", "no", "n", "off"})) return false;
  throw Error("{}: expected true or false, not {}", where(), quote(text()));
}

Json Yaml::to_json() const { return node_ ? node_json(*node_, file_) : Json(); }

std::vector<Json> parse_documents(std::string_view text, const std::string& file) {
  if (text.size() > max_yaml_size)
    throw Error("{} is larger than the limit of {} bytes", file, max_yaml_size);
  // YAML lacks some of JSON, such as surrogate pairs.
  if (auto documents = parse_json_objects(text)) return std::move(*documents);
  std::vector<Json> documents;
  for (const auto& document : Yaml::parse_all(text, file)) documents.push_back(document.to_json());
  return documents;
}

std::optional<std::string> scalar_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number() || value.is_boolean()) return to_text(value);
  return std::nullopt;
}

}  // namespace polydra::core
