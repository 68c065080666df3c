#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/frontends/device_plugin/allocator.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Names = std::vector<std::string>;

/// Devices d0, d1, ... on these NUMA nodes.
Snapshot machine(const std::vector<int>& numa_nodes) {
  std::vector<Device> devices;
  for (const int node : numa_nodes) {
    const auto name = "d" + std::to_string(devices.size());
    devices.push_back({name, name});
    devices.back().attributes["resource.kubernetes.io/numaNode"] = {Attribute::Type::integer,
                                                                    std::to_string(node)};
  }
  return {.devices = merged({}, devices, {})};
}

PreferredAllocationRequest any(const Snapshot& snapshot, std::size_t size) {
  PreferredAllocationRequest wish{.size = size};
  for (const auto& known : snapshot.devices) wish.available.insert(known.device.name);
  return wish;
}

std::int64_t indifferent(const Names& /*ids*/) { return 0; }

TEST_CASE("with equal affinity, the set on the fewest NUMA nodes is preferred") {
  const auto snapshot = machine({0, 1, 0, 1, 1});
  CHECK(preferred_devices(snapshot, any(snapshot, 3), indifferent, never) ==
        Names{"d1", "d3", "d4"});
  CHECK(preferred_devices(snapshot, any(snapshot, 2), indifferent, never) == Names{"d0", "d2"});
}

TEST_CASE("a preferred set has one replica of each device, and the least busy devices") {
  auto snapshot = machine({0, 0, 0});
  for (auto& known : snapshot.devices) known.device.may_share = true;
  PreferredAllocationRequest wish{{"d0-replica-2", "d1-replica-0", "d1-replica-1", "d1-replica-2",
                                   "d2-replica-1", "d2-replica-2"},
                                  {},
                                  2};
  CHECK(preferred_devices(snapshot, wish, indifferent, never) ==
        Names{"d1-replica-0", "d2-replica-1"});
  wish.required = {"d1-replica-2"};
  CHECK(preferred_devices(snapshot, wish, indifferent, never) ==
        Names{"d1-replica-2", "d2-replica-1"});
  wish.size = 4;
  CHECK(preferred_devices(snapshot, wish, indifferent, never).empty());
}

TEST_CASE("on a small host every set is tried, once") {
  const auto snapshot = machine(std::vector(8, 0));
  std::multiset<Names> tried;
  const Names best{"d1", "d3", "d6", "d7"};
  const auto affinity = [&](const Names& ids) -> std::int64_t {
    tried.insert(ids);
    return ids == best ? 1 : -1;
  };
  CHECK(preferred_devices(snapshot, any(snapshot, 4), affinity, never) == best);
  CHECK(tried.size() == 70);
  CHECK(std::set(tried.begin(), tried.end()).size() == 70);
}

TEST_CASE("on a large host a scattered group is still found") {
  auto snapshot = machine(std::vector(64, 0));
  Names group;
  for (std::size_t i = 7; i < 64; i += 8) {
    snapshot.devices[i].device.groups["column"] = false;
    group.push_back(snapshot.devices[i].device.name);
  }
  const auto affinity = [&](const Names& ids) -> std::int64_t { return ids == group ? 1 : 0; };
  CHECK(preferred_devices(snapshot, any(snapshot, 8), affinity, never) == group);
}

TEST_CASE("a device plugin checkpoint that is in any way odd proves nothing") {
  CHECK(parse_plugin_checkpoint(R"({"Data":{"PodDeviceEntries":null}})").has_value());
  for (const char* odd :
       {"", "{}", R"({"Data":{"PodDeviceEntries":7}})",
        R"({"Data":{"PodDeviceEntries":[{"PodUID":"a","DeviceIDs":["x"]}]}})",
        R"({"Data":{"PodDeviceEntries":[{"PodUID":"..","DeviceIDs":{"0":["x"]}}]}})"}) {
    CHECK_FALSE(parse_plugin_checkpoint(odd).has_value());
  }
}

}  // namespace
}  // namespace polydra::core
