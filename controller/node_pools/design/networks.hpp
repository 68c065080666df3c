#pragma once

#include "controller/objects/basics.hpp"

namespace polydra::controller::pools {

struct Network {
  std::string network;
  std::string subnet;

  [[nodiscard]] std::string text() const { return network + ":" + subnet; }
  bool operator==(const Network&) const = default;
};

/// From "NETWORK:SUBNET".
inline std::optional<Network> parse_network(std::string_view pair) {
  const auto colon = pair.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  Network parsed{std::string(core::trimmed(pair.substr(0, colon))),
                 std::string(core::trimmed(pair.substr(colon + 1)))};
  if (parsed.network.empty() || parsed.subnet.empty()) return std::nullopt;
  return parsed;
}

}  // namespace polydra::controller::pools
