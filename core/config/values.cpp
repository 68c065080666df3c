#include "core/config/values.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

using Shape = GivenValue::Shape;

std::optional<std::string> as_boolean(std::string_view text) {
  const auto word = lower_case(trimmed(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return "true";
  if (word == "false" || word == "no" || word == "off" || word == "0") return "false";
  return std::nullopt;
}

std::optional<std::string> as_list(const std::vector<std::string>& items) {
  std::vector<std::string> kept;
  for (const auto& item : items) {
    if (item.find(',') != std::string::npos) return std::nullopt;
    if (!trimmed(item).empty()) kept.emplace_back(trimmed(item));
  }
  return join(kept, ",");
}

std::optional<std::string> convert(const GivenValue& value, OptionType type) {
  if (value.strict_type && value.strict_type != type) return std::nullopt;
  if (value.shape == Shape::list && type == OptionType::list) return as_list(value.items);
  if (value.shape != Shape::scalar) return std::nullopt;
  if (type == OptionType::boolean) return as_boolean(value.text);
  if (type == OptionType::list) return as_list(split(value.text, ','));
  if (type == OptionType::string) return value.text;
  const auto number = parse_int(trimmed(value.text));
  return number ? std::optional(std::to_string(*number)) : std::nullopt;
}

}  // namespace

std::string checked_value(const GivenValue& value, OptionType type, std::string_view name) {
  const auto text = convert(value, type);
  if (!text) {
    constexpr std::array wanted{"text", "a whole number", "true or false",
                                "a list of items without commas"};
    const bool bare = value.strict_type.value_or(OptionType::string) != OptionType::string;
    const auto given = value.shape == Shape::scalar ? (bare ? value.text : quote(value.text))
                       : value.shape == Shape::list ? "the list " + quote(join(value.items))
                                                    : value.text;
    throw SourcedError(GivenAt{value.origin}, "{} must be {}, not {}", name,
                       wanted.at(static_cast<std::size_t>(type)), given);
  }
  // C strings would end there.
  if (text->find('\0') != std::string::npos) {
    throw SourcedError(GivenAt{value.origin}, "{} holds a NUL character", name);
  }
  return *text;
}

const Option* find_option(const std::vector<Option>& options, std::string_view name) {
  const auto found =
      std::ranges::find_if(options, [&](const Option& option) { return option.name == name; });
  return found == options.end() ? nullptr : &*found;
}

bool has_members(const std::vector<Option>& options, const std::string& name) {
  return std::ranges::any_of(options, [prefix = name + '.'](const Option& option) {
    return option.name.starts_with(prefix);
  });
}

std::vector<std::string> names_of(const std::vector<Option>& options) {
  std::vector<std::string> names;
  names.reserve(options.size());
  for (const auto& option : options) names.push_back(option.name);
  return names;
}

TextMap defaults_of(const std::vector<Option>& options) {
  TextMap values;
  for (const auto& option : options) {
    if (option.default_value) values[option.name] = *option.default_value;
  }
  return values;
}

std::string flag_for(std::string_view name) {
  return lower_case(replaced(replaced(name, '.', '-'), '_', '-'));
}

std::string variable_for(std::string_view name) {
  return upper_case(replaced(flag_for(name), '-', '_'));
}

void refuse(const GivenValue& value, const std::string& name, std::string_view wanted) {
  throw SourcedError(GivenAt{value.origin}, "{} must be {}, not {}", name, wanted,
                     quote(value.text));
}

std::string as_text(const GivenValue& value, const std::string& name) {
  return checked_value(value, OptionType::string, name);
}

fs::path as_path(const GivenValue& value, const std::string& name) {
  const auto text = as_text(value, name);
  if (text.empty() || text.starts_with('~')) refuse(value, name, "a path, written out");
  return fs::absolute(text).lexically_normal();
}

fs::path as_path_or(const GivenValue& value, const std::string& name, const fs::path& fallback) {
  return as_text(value, name).empty() ? fallback : as_path(value, name);
}

bool as_bool(const GivenValue& value, const std::string& name) {
  return checked_value(value, OptionType::boolean, name) == "true";
}

std::int64_t as_int(const GivenValue& value, const std::string& name, std::int64_t least,
                    std::int64_t most) {
  const auto number = *parse_int(checked_value(value, OptionType::integer, name));
  if (number < least || number > most)
    refuse(value, name, fmt::format("from {} to {}", least, most));
  return number;
}

Duration as_seconds(const GivenValue& value, const std::string& name, std::int64_t least,
                    std::int64_t most) {
  return std::chrono::seconds(as_int(value, name, least, most));
}

double as_rate(const GivenValue& value, const std::string& name) {
  const auto text = as_text(value, name);
  double rate = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), rate);
  const bool is_number = result.ec == std::errc() && result.ptr == text.data() + text.size();
  if (!is_number || !(rate == 0 || (rate >= 0.01 && rate <= 1e6))) {
    refuse(value, name, "0, or a number from 0.01 to 1000000");
  }
  return rate;
}

std::size_t as_choice(const GivenValue& value, const std::string& name,
                      const std::vector<std::string>& choices) {
  const auto word = lower_case(trimmed(as_text(value, name)));
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) refuse(value, name, '"' + join(choices, "\" or \"") + '"');
  return found - choices.begin();
}

std::vector<fs::path> as_paths(const GivenValue& value, const std::string& name) {
  std::vector<fs::path> paths;
  for (const auto& item : split(as_text(value, name), ':')) {
    if (!item.empty()) paths.push_back(as_path({.text = item, .origin = value.origin}, name));
  }
  return paths;
}

std::optional<Endpoint> as_endpoint(const GivenValue& value, const std::string& name) {
  const auto text = as_text(value, name);
  if (text.empty()) return std::nullopt;
  const auto colon = text.rfind(':');
  const auto port = colon == std::string::npos ? 0 : parse_int(text.substr(colon + 1)).value_or(0);
  if (port < 1 || port > 65535) refuse(value, name, R"(like "127.0.0.1:9477", or "" for off)");
  const auto host = text.substr(0, colon);
  return Endpoint{host.empty() ? "0.0.0.0" : between(host, "[", "]").value_or(host),
                  static_cast<int>(port)};
}

}  // namespace polydra::core
