// What the fabric agent reports about this host, and the module tt/fabric.so, which asks the agent.
// The module links gRPC, and is loaded only where an agent is configured.
#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

namespace polydra::tt {

struct Asic {
  std::uint64_t unique_id = 0;
  std::uint32_t chip_id = 0;
  std::uint32_t tray_id = 0;
  std::uint32_t location = 0;
  std::uint64_t memory = 0;
  std::string arch;
  bool on_pci = false;
  std::string address;
};

/// One Ethernet channel, between ASICs named by their unique ids.
struct Link {
  std::uint64_t from = 0;
  std::uint32_t from_channel = 0;
  std::uint64_t to = 0;
  std::uint32_t to_channel = 0;
};

struct Topology {
  std::vector<Asic> asics;
  std::vector<Link> links;
  std::vector<Link> exits;  ///< To other hosts.
};

struct FabricModule {
  const char* release;
  /// Passes on each answer of the agent as it came. Returns after a minute at most, or when
  /// stopped; throws if the agent is away.
  void (*follow)(const std::string& address, const std::stop_token& stop,
                 const std::function<void(const std::string& answer)>& on_answer);
  /// Throws, saying why, if the answer holds no topology.
  Topology (*decode)(const std::string& answer);
};

}  // namespace polydra::tt
