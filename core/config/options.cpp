#include "core/config/options.hpp"

#include <algorithm>
#include <array>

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
  const auto found = std::find_if(options.begin(), options.end(),
                                  [&](const Option& option) { return option.name == name; });
  return found == options.end() ? nullptr : &*found;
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

}  // namespace polydra::core
