#include "core/http/proxy.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "core/base/process.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

struct HostAndPort {
  std::string host;
  std::string port{};
};

HostAndPort split_port(const std::string& text) {
  const auto colon = text.rfind(':');
  if (text.starts_with('[')) {
    const auto end = text.find(']');
    return {text.substr(1, end - 1),
            colon != std::string::npos && colon > end ? text.substr(colon + 1) : ""};
  }
  if (std::ranges::count(text, ':') != 1) return {text};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

/// The host and port of a URL, with the user's name and password if it has them.
std::string authority_in(const std::string& url) {
  const auto start = url.find("://") + 3;
  return url.substr(start, url.find('/', start) - start);
}

HostAndPort endpoint_in(const std::string& url) {
  const auto authority = authority_in(url);
  auto endpoint = split_port(lower_case(authority.substr(authority.rfind('@') + 1)));
  if (endpoint.port.empty()) {
    endpoint.port = url.starts_with("https:") ? "443" : url.starts_with("http:") ? "80" : "1080";
  }
  return endpoint;
}

/// 4 bytes or 16, and none if the text is not an IP address.
std::vector<unsigned char> address_bytes(const std::string& text) {
  std::array<unsigned char, 16> bytes{};
  if (::inet_pton(AF_INET, text.c_str(), bytes.data()) == 1)
    return {bytes.begin(), bytes.begin() + 4};
  if (::inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return {bytes.begin(), bytes.end()};
  return {};
}

bool is_in_network(const std::string& host, std::string_view cidr) {
  const auto parts = split(cidr, '/');
  const auto address = address_bytes(host);
  const auto network = address_bytes(parts.front());
  const auto length = parts.size() == 2 ? parse_int(parts.back()).value_or(-1) : -1;
  if (address.empty() || address.size() != network.size() || length < 0 ||
      length > 8 * std::ssize(address)) {
    return false;
  }
  for (int bit = 0; bit < length; ++bit) {
    if (((address[bit / 8] ^ network[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

bool is_exempted_by(const std::string& rule, const HostAndPort& server) {
  if (rule == "*" || is_in_network(server.host, rule)) return true;
  auto [host, port] = split_port(rule);
  if (host.empty() || (!port.empty() && port != server.port)) return false;
  if (const auto address = address_bytes(server.host); !address.empty())
    return address == address_bytes(host);
  if (host.starts_with("*.")) host.erase(0, 1);
  if (host.starts_with('.')) return server.host.ends_with(host);
  return server.host == host || server.host.ends_with('.' + host);
}

bool is_exempt(const HostAndPort& server, const std::string& no_proxy) {
  const auto rules = split(lower_case(no_proxy), ',');
  return is_loopback(server.host) || std::ranges::any_of(rules, [&](const std::string& rule) {
           return is_exempted_by(std::string(trimmed(rule)), server);
         });
}

// libcurl's default port is 1080 even for HTTP, and only its socks5h lets the proxy resolve names.
std::string in_curls_terms(const std::string& proxy) {
  const auto url = proxy.find("://") == std::string::npos ? "http://" + proxy : proxy;
  const auto scheme = lower_case(url.substr(0, url.find("://")));
  const auto authority = authority_in(url);
  const auto port = ":" + endpoint_in(scheme + "://" + authority).port;
  return (scheme == "socks5" ? "socks5h" : scheme) + "://" + authority +
         (authority.ends_with(port) ? "" : port);
}

std::string in_either_case(const std::string& name) {
  const auto value = environment_variable(name).value_or("");
  return value.empty() ? environment_variable(lower_case(name)).value_or("") : value;
}

}  // namespace

bool is_loopback(const std::string& host) {
  return host == "localhost" || is_in_network(host, "127.0.0.0/8") ||
         is_in_network(host, "::1/128");
}

ProxyVariables proxy_variables_from_environment() {
  return {in_either_case("HTTPS_PROXY"), in_either_case("HTTP_PROXY"), in_either_case("NO_PROXY")};
}

std::string proxy_for(const std::string& server_url, const std::string& proxy_url,
                      const ProxyVariables& variables) {
  if (!proxy_url.empty()) return in_curls_terms(proxy_url);
  const auto& proxy =
      server_url.starts_with("https:") ? variables.https_proxy : variables.http_proxy;
  if (proxy.empty() || is_exempt(endpoint_in(server_url), variables.no_proxy)) return "";
  return in_curls_terms(proxy);
}

}  // namespace polydra::core
