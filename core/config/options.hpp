// Settings and claim parameters: how a backend describes them, and how a given value is checked.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace polydra::core {

using TextMap = std::map<std::string, std::string>;

/// In the order of the ABI's DRA_TYPE_* values.
enum class OptionType { string, integer, boolean, list };

struct Option {
  std::string name;
  OptionType type = OptionType::string;
  std::optional<std::string> default_value{};
  std::string help{};
};

/// A value as someone wrote it, in a file, a variable, a flag or a claim.
struct GivenValue {
  enum class Shape { scalar, list, other };
  Shape shape = Shape::scalar;
  /// A scalar's text; for `other`, what it is instead, such as "a table".
  std::string text{};
  std::vector<std::string> items{};
  std::string origin{};
  /// Where the source has types that must match, as a claim's JSON does.
  std::optional<OptionType> strict_type{};
};

/// The value as backends receive it. Throws, saying what `name` must be, if it is of another type.
std::string checked_value(const GivenValue& value, OptionType type, std::string_view name);

/// Null if there is none of that name.
const Option* find_option(const std::vector<Option>& options, std::string_view name);
std::vector<std::string> names_of(const std::vector<Option>& options);
TextMap defaults_of(const std::vector<Option>& options);

}  // namespace polydra::core
