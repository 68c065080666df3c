#include "core/config/toml_file.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/formats/lookalikes.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

// The parser bounds the nesting of values but not of dotted keys, and recurses over both.
constexpr std::ptrdiff_t max_dots = 4096;

std::optional<std::string> scalar_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  return std::nullopt;
}

GivenValue to_value(const toml::node& node, const std::string& origin) {
  using Shape = GivenValue::Shape;
  if (auto text = scalar_text(node)) return {Shape::scalar, std::move(*text), {}, origin};
  if (!node.is_array()) return {Shape::other, node.is_table() ? "a table" : "a date", {}, origin};
  GivenValue list{Shape::list, "", {}, origin};
  for (const auto& item : *node.as_array()) {
    auto text = scalar_text(item);
    if (!text) return {Shape::other, "a list of lists, tables or dates", {}, origin};
    list.items.push_back(std::move(*text));
  }
  return list;
}

std::string last_part(const std::string& name) { return name.substr(name.rfind('.') + 1); }

// A key in the wrong section is far from its full name, but not from the last part of it.
std::string nearest_key(const std::string& name, const std::vector<std::string>& known) {
  for (const auto& candidate : known) {
    if (last_part(candidate) == last_part(name)) return candidate;
  }
  return nearest(name, known);
}

class Reader {
 public:
  Reader(std::string file, std::vector<std::string> keys, std::vector<std::string> sections,
         GivenConfig& into)
      : file_(std::move(file)),
        into_(into),
        keys_(std::move(keys)),
        sections_(std::move(sections)) {
    for (const auto& key : keys_) {
      for (auto dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1))
        sections_.push_back(key.substr(0, dot));
    }
  }

  void read(const toml::table& table, const std::string& prefix) {
    for (const auto& [key, node] : table) {
      const auto name = prefix + std::string(key.str());
      if (has(keys_, name)) {
        into_.general[name] = to_value(node, origin(key));
      } else if (name == "backends" && has(sections_, name)) {
        read_backends(as_table(key, node, "backends.NAME"));
      } else if (has(sections_, name)) {
        read(as_table(key, node, name), name + ".");
      } else {
        throw SourcedError(
            GivenAt{origin(key)}, "unknown key {}; the nearest valid key is {}", quote(name),
            quote(node.is_table() ? nearest(name, sections_) : nearest_key(name, keys_)));
      }
    }
  }

 private:
  static bool has(const std::vector<std::string>& names, const std::string& name) {
    return std::ranges::find(names, name) != names.end();
  }

  void read_backends(const toml::table& backends) {
    for (const auto& [name, node] : backends) {
      auto& section = into_.backends[std::string(name.str())];
      section.origin = origin(name);
      for (const auto& [key, value] : as_table(name, node, "backends.NAME")) {
        section.values[std::string(key.str())] = to_value(value, origin(key));
      }
    }
  }

  [[nodiscard]] const toml::table& as_table(const toml::key& key, const toml::node& node,
                                            std::string_view header) const {
    if (node.is_table()) return *node.as_table();
    throw SourcedError(GivenAt{origin(key)}, "{} must be a section, written [{}]", quote(key.str()),
                       header);
  }

  [[nodiscard]] std::string origin(const toml::key& key) const {
    return fmt::format("{}:{}", file_, key.source().begin.line);
  }

  std::string file_;
  GivenConfig& into_;
  std::vector<std::string> keys_;
  std::vector<std::string> sections_;
};

toml::table parse_toml(std::string_view content, const std::string& file) {
  content = without_bom(content, file);
  require_shallow_toml(content, file);
  try {
    return toml::parse(content);
  } catch (const toml::parse_error& error) {
    const auto lines = split(content, '\n');
    const std::size_t line = error.source().begin.line;
    const auto text = line >= 1 && line <= lines.size() ? trimmed(lines[line - 1]) : "";
    const auto* odd = first_lookalike(text.substr(0, text.find('#')));
    throw SourcedError(GivenAt{fmt::format("{}:{}", file, line)}, "{}, in {}{}",
                       printable(error.description()), quote(text),
                       odd != nullptr ? "; this line has " + odd->advice : "");
  }
}

}  // namespace

void require_shallow_toml(std::string_view content, const std::string& file) {
  if (std::ranges::count(content, '.') > max_dots) {
    throw Error("{} has more dots than the limit of {}, which bounds nesting", file, max_dots);
  }
}

void read_toml(std::string_view content, const std::string& file,
               const std::vector<std::string>& keys, GivenConfig& into) {
  Reader(file, keys, {"backends"}, into).read(parse_toml(content, file), "");
}

GivenValues read_toml_keys(std::string_view content, const std::string& file,
                           const std::vector<std::string>& keys) {
  GivenConfig given;
  Reader(file, keys, {}, given).read(parse_toml(content, file), "");
  return std::move(given.general);
}

}  // namespace polydra::core
