// From bytes to a tree of bounded size. Only yaml.cpp uses this.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::core {

/// An alias shares its anchor's node. There are no cycles.
struct YamlNode {
  enum class Kind { scalar, list, map };
  using Pointer = std::shared_ptr<const YamlNode>;

  Kind kind = Kind::scalar;
  /// Whether a scalar has no quotes, or a tag such as !!int, so that it may be other than a string.
  bool is_typed = false;
  std::size_t line = 0;
  std::string text{};
  /// A map has a scalar key and then its value, in turn.
  std::vector<Pointer> children{};
  /// Roughly the memory that it takes with its aliases expanded.
  std::size_t weight = 0;
  std::size_t depth = 0;
};

std::vector<YamlNode::Pointer> read_yaml_trees(std::string_view content, const std::string& file);

/// Throws if a scalar without quotes has a lookalike where the real character would be syntax.
/// Such a text is valid YAML, but does not mean what its writer sees.
void require_as_it_looks(const YamlNode& scalar, const std::string& file);

}  // namespace polydra::core
