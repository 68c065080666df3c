#include "tpu/rules/vbar.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <iterator>
#include <limits>
#include <polydra/common/text.hpp>
#include <sstream>
#include <vector>

namespace polydra::tpu {

std::string vbar_url_at(const std::string& address) {
  constexpr int port = 8353;
  return address.find(':') == std::string::npos ? fmt::format("{}:{}", address, port)
                                                : fmt::format("[{}]:{}", address, port);
}

std::optional<Endpoint> parse_endpoint(std::string_view url) {
  const auto colon = url.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const int port = common::number_after("", url.substr(colon + 1)).value_or(0);
  if (port < 1 || port > std::numeric_limits<std::uint16_t>::max()) return std::nullopt;
  const auto host = url.substr(0, colon);
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  const std::string address(is_ipv6 ? host.substr(1, host.size() - 2) : host);
  in6_addr parsed{};
  if (::inet_pton(is_ipv6 ? AF_INET6 : AF_INET, address.c_str(), &parsed) != 1) return std::nullopt;
  return Endpoint{address, std::to_string(port)};
}

std::string default_interface(const std::string& routes) {
  constexpr std::size_t mask_column = 7;
  // The kernel lists the routes to one destination in order of preference.
  for (const auto line : common::split(routes, '\n')) {
    std::istringstream words{std::string(line)};
    const std::vector<std::string> columns(std::istream_iterator<std::string>(words), {});
    // A route that leads nowhere has "*" for its interface.
    if (columns.size() > mask_column && columns[mask_column] == "00000000" && columns[0] != "*") {
      return columns[0];
    }
  }
  return {};
}

}  // namespace polydra::tpu
