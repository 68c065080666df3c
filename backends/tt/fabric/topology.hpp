// What the fabric manager reports about this host, and the module tt/fabric.so, which asks it.
// The module links gRPC, and is loaded only where an address is configured.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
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
  bool knows_links = true;  ///< False if the fabric agent could only read sysfs.
  bool is_galaxy_revision_c = false;
};

struct HostGroup {
  std::string name;  ///< A path in the factory's description of the cabling, if there is one.
  std::set<std::string> hosts;
};

/// The fabric controller's view of this host. What it does not know is empty.
struct HostRecord {
  std::size_t linked_hosts = 0;
  HostGroup group;  ///< All the hosts that can reach each other.
  HostGroup pod;    ///< A part of the group.
  std::string source;
  std::string hall, aisle, rack, shelf;
};

using OnAnswer = std::function<void(const std::string& answer)>;

struct FabricModule {
  const char* release;
  /// Passes on each answer of the agent as it came. Returns after a minute at most, or when
  /// stopped; throws if the agent is away.
  void (*follow_agent)(const std::string& address, const std::stop_token& stop,
                       const OnAnswer& on_answer);
  /// Throws, saying why, if the answer holds no topology.
  Topology (*decode_topology)(const std::string& answer);
  /// Passes on the part of the controller's answer that concerns this host. Throws if the
  /// controller is away.
  void (*ask_controller)(const std::string& address, const std::string& host_name,
                         const std::stop_token& stop, const OnAnswer& on_answer);
  /// Throws, saying why, if the answer is about no host.
  HostRecord (*decode_host_record)(const std::string& answer);
};

}  // namespace polydra::tt
