// The syntax of the names that Kubernetes and CDI accept.
#pragma once

#include <string>
#include <string_view>

namespace polydra::core {

inline constexpr std::size_t max_label_length = 63;
inline constexpr std::size_t max_subdomain_length = 253;

bool is_dns_label(std::string_view name);
bool is_dns_subdomain(std::string_view name, std::size_t limit = max_subdomain_length);
bool is_driver_name(std::string_view name);
/// Of a label or a taint; it may be empty.
bool is_label_value(std::string_view value);
bool is_c_identifier(std::string_view name);

/// Of an attribute or a capacity: an identifier of up to 32 bytes, after an optional "domain/".
bool is_qualified_name(std::string_view name);

/// Safe as part of a file name and of a CDI device name.
bool is_holder_id(std::string_view id);

/// "vendor/class=name"
bool is_cdi_id(std::string_view id);

/// The name itself if it is a DNS label; otherwise one that resembles it.
std::string to_dns_label(std::string_view name);

/// A DNS label made of the start of `label` and a digest of `salt`.
std::string with_digest(std::string_view label, std::string_view salt);

}  // namespace polydra::core
