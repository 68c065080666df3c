#pragma once

#include "core/config/values.hpp"

namespace polydra::core {

inline constexpr std::size_t max_config_size = 256 * kib;

struct GivenConfig {
  GivenValues general{};
  std::map<std::string, BackendSection> backends{};
};

/// Throws if the text could nest deeply enough to overflow the TOML parser's stack.
void require_shallow_toml(std::string_view content, const std::string& file);

/// Lays the file's values over those already given. Throws at bad syntax or an unknown key.
void read_toml(std::string_view content, const std::string& file,
               const std::vector<std::string>& keys, GivenConfig& into);

/// The same for another program's file, which has these dotted keys and no backends.
GivenValues read_toml_keys(std::string_view content, const std::string& file,
                           const std::vector<std::string>& keys);

}  // namespace polydra::core
