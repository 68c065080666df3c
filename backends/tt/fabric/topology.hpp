// What the fabric agent says of this host, and the library that gets it. That library is apart from
// the backend so that gRPC and protobuf are loaded only where an agent is configured.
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

struct FabricLibrary {
  /// The types here are no stable ABI, so both sides must be of one release.
  const char* version;
  /// Passes on each answer of the agent as it came. Returns after a minute at most, or when
  /// stopped; throws if the agent is away.
  void (*follow)(const std::string& address, const std::stop_token& stop,
                 const std::function<void(const std::string& answer)>& on_answer);
  /// Throws, saying why, if the answer holds no topology.
  Topology (*decode)(const std::string& answer);
};

}  // namespace polydra::tt

extern "C" __attribute__((visibility("default"))) const polydra::tt::FabricLibrary*
polydra_tt_fabric();
