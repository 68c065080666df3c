// From a value as it was given to one of a type. Each throws, naming the key and the origin.
#pragma once

#include "core/config/config.hpp"

namespace polydra::core {

[[noreturn]] void refuse(const GivenValue& value, const std::string& name, std::string_view wanted);

std::string as_text(const GivenValue& value, const std::string& name);
bool as_bool(const GivenValue& value, const std::string& name);
std::int64_t as_int(const GivenValue& value, const std::string& name, std::int64_t least,
                    std::int64_t most);
Duration as_seconds(const GivenValue& value, const std::string& name, std::int64_t least,
                    std::int64_t most);
double as_rate(const GivenValue& value, const std::string& name);
/// The position of the word among the choices, in any letter case.
std::size_t as_choice(const GivenValue& value, const std::string& name,
                      const std::vector<std::string>& choices);

fs::path as_path(const GivenValue& value, const std::string& name);
fs::path as_path_or(const GivenValue& value, const std::string& name, const fs::path& fallback);
/// Joined by colons.
std::vector<fs::path> as_paths(const GivenValue& value, const std::string& name);
/// Nothing if it is empty.
std::optional<Endpoint> as_endpoint(const GivenValue& value, const std::string& name);

log::Level as_log_level(const GivenValue& value, const std::string& name);
log::Format as_log_format(const GivenValue& value, const std::string& name);

}  // namespace polydra::core
