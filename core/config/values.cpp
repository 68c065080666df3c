#include "core/config/values.hpp"

#include <charconv>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {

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
  const auto found = std::find(choices.begin(), choices.end(), word);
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
