// Where libtpu finds Google's vbar control agent, which it asks before it opens a chip.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace polydra::tpu {

// The agent makes its socket here, and has no known flag for another place.
constexpr const char* vbar_socket_dir = "/var/run/tpu-plugin";
constexpr const char* vbar_socket = "/var/run/tpu-plugin/vbar.sock";
constexpr const char* vbar_socket_url = "unix:///var/run/tpu-plugin/vbar.sock";
/// The value of the setting vbar_url that turns the variable and the check off.
constexpr const char* no_vbar_url = "none";

struct Endpoint {
  std::string address;
  std::string port;
};

/// The URL of the agent's usual port at an IP address.
std::string vbar_url_at(const std::string& address);

/// Parses "10.0.0.7:8353" or "[fd00::7]:8353". Host names are refused, since looking one up blocks.
std::optional<Endpoint> parse_endpoint(std::string_view url);

/// The interface of the preferred default route in the text of /proc/net/route; empty if none.
std::string default_interface(const std::string& routes);

}  // namespace polydra::tpu
