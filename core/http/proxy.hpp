// Chooses a proxy by the rules of Go's HTTP client, since a cluster's proxy variables are written
// for the kubelet and kubectl. libcurl's own rules differ.
#pragma once

#include <string>

namespace polydra::core {

/// Takes a host name or an IP address, without brackets or a port.
bool is_loopback(const std::string& host);

struct ProxyVariables {
  std::string https_proxy{};
  std::string http_proxy{};
  std::string no_proxy{};
};

/// Reads each variable in upper case, or else in lower case. ALL_PROXY is ignored.
ProxyVariables proxy_variables_from_environment();

/// The proxy's URL as libcurl needs it, or empty for a direct connection. A kubeconfig's
/// `proxy_url` overrides all variables.
std::string proxy_for(const std::string& server_url, const std::string& proxy_url,
                      const ProxyVariables& variables);

}  // namespace polydra::core
