#include "core/base/names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

// Alphanumeric at both ends, and also any of `inside` in between.
bool is_word(std::string_view name, std::string_view inside) {
  return !name.empty() && is_alphanumeric(name.front()) && is_alphanumeric(name.back()) &&
         std::ranges::all_of(name, [&](char c) {
           return is_alphanumeric(c) || inside.find(c) != std::string_view::npos;
         });
}

bool is_lower_word(std::string_view name) { return is_word(name, "-") && name == lower_case(name); }

}  // namespace

bool is_dns_label(std::string_view name) {
  return name.size() <= max_label_length && is_lower_word(name);
}

bool is_dns_subdomain(std::string_view name, std::size_t limit) {
  if (name.size() > limit) return false;
  const auto parts = split(name, '.');
  return std::ranges::all_of(parts, is_lower_word);
}

bool is_driver_name(std::string_view name) { return is_dns_subdomain(name, max_label_length); }

bool is_label_value(std::string_view value) {
  const auto is_allowed = [](char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
  };
  return value.empty() ||
         (value.size() <= max_label_length && std::ranges::all_of(value, is_allowed) &&
          is_alphanumeric(value.front()) && is_alphanumeric(value.back()));
}

bool is_c_identifier(std::string_view name) {
  return !name.empty() && !is_digit(name.front()) &&
         std::ranges::all_of(name, [](char c) { return is_alphanumeric(c) || c == '_'; });
}

bool is_qualified_name(std::string_view name) {
  if (const auto slash = name.find('/'); slash != std::string_view::npos) {
    if (!is_driver_name(name.substr(0, slash))) return false;
    name.remove_prefix(slash + 1);
  }
  return name.size() <= 32 && is_c_identifier(name);
}

bool is_holder_id(std::string_view id) { return id.size() <= 64 && is_word(id, "-"); }

bool is_cdi_id(std::string_view id) {
  const auto slash = id.find('/');
  const auto equals = id.find('=');
  return equals != std::string_view::npos && slash < equals &&
         is_word(id.substr(0, slash), "_-.") &&
         is_word(id.substr(slash + 1, equals - slash - 1), "_-.") &&
         is_word(id.substr(equals + 1), "_-.:");
}

std::string to_dns_label(std::string_view name) {
  std::string label;
  for (const char c : lower_case(name)) {
    if (is_alphanumeric(c) || !label.empty()) label += is_alphanumeric(c) ? c : '-';
  }
  while (label.ends_with('-')) label.pop_back();
  if (label.empty()) return with_digest("device", name);
  return label.size() > max_label_length ? with_digest(label, name) : label;
}

std::string with_digest(std::string_view label, std::string_view salt) {
  const auto hash = stable_hash(salt);
  return fmt::format("{}-{:06x}", label.substr(0, max_label_length - 7),
                     (hash ^ (hash >> 32)) & 0xffffff);
}

}  // namespace polydra::core
