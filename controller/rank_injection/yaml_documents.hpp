#pragma once

#include "controller/objects/basics.hpp"
#include "core/base/files.hpp"

namespace polydra::controller::rank_injection {

/// What the API server takes in one request.
inline constexpr std::size_t max_yaml_size = 3 * core::mib;

/// The documents of a YAML or JSON text, without the empty ones. Throws, naming `file` and the
/// line, at bad syntax and at a text that nests too deeply or that aliases make too large.
std::vector<Json> parse_documents(std::string_view text, const std::string& file);

/// A string as it is, and a number or truth value as it would be written; otherwise nothing.
std::optional<std::string> scalar_text(const Json& value);

}  // namespace polydra::controller::rank_injection
