// The reader of all YAML: kubeconfigs, manifests, profiles and the kubelet's configuration.
#pragma once

#include <memory>
#include <optional>

#include "core/base/files.hpp"
#include "core/base/json.hpp"

namespace polydra::core {

struct YamlNode;

/// A value in a YAML document. It knows its file and line, and each Error that it throws names
/// them.
class Yaml {
 public:
  /// An absent value in that file.
  explicit Yaml(std::string file) : file_(std::move(file)) {}

  /// The documents of a text in UTF-8, or in UTF-16 with a byte order mark, without the empty ones.
  /// Throws at bad syntax, and at a text that nests too deeply or that aliases make too large.
  static std::vector<Yaml> parse_all(std::string_view content, const std::string& file);

  /// The first of those, or an absent value.
  static Yaml parse(std::string_view content, const std::string& file);

  /// Returns false if it is absent or null.
  [[nodiscard]] bool exists() const;
  [[nodiscard]] const std::string& file() const { return file_; }
  /// "FILE:LINE".
  [[nodiscard]] std::string where() const;

  /// Of a repeated key, the last value counts, as in kubectl.
  Yaml operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Yaml> items() const;
  /// As it is written, so that 007 stays 007. Empty if the value does not exist.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is_true() const;
  /// Throws at a repeated key.
  [[nodiscard]] Json to_json() const;

 private:
  Yaml(std::string file, std::shared_ptr<const YamlNode> node)
      : file_(std::move(file)), node_(std::move(node)) {}

  std::string file_;
  std::shared_ptr<const YamlNode> node_;
};

/// What the API server takes in one request.
inline constexpr std::size_t max_yaml_size = 3 * mib;

/// The documents of a YAML or JSON text, without the empty ones. Throws, naming `file` and the
/// line, at bad syntax and at a text that nests too deeply or that aliases make too large.
std::vector<Json> parse_documents(std::string_view text, const std::string& file);

/// A string as it is, and a number or truth value as it would be written; otherwise nothing.
std::optional<std::string> scalar_text(const Json& value);

}  // namespace polydra::core
