#include "controller/node_pools/design/machines.hpp"

#include <array>
#include <bit>

#include "controller/objects/tpu_topology.hpp"

namespace polydra::controller::pools {
namespace {

struct Series {
  std::string_view accelerator;
  std::string_view machine;
  std::size_t axes;
  std::int64_t most_chips;
  /// The chips of each host that is a slice by itself. Larger slices are made of hosts of four.
  std::array<std::int64_t, 3> lone_hosts;
  /// Placed by a workload policy, and a claim may take a part of any host.
  bool is_tpu7x = false;
};

constexpr std::int64_t chips_of_a_shared_host = 4;

constexpr std::array<Series, 9> all_series{{
    {"tpu-v3-device", "ct3-hightpu", 2, 4, {4}},
    {"tpu-v3-slice", "ct3p-hightpu", 2, 1024, {}},
    {"tpu-v4-lite-device", "ct4l-hightpu", 2, 4, {4}},
    {"tpu-v4-podslice", "ct4p-hightpu", 3, 4096, {4}},
    {"tpu-v5-lite-device", "ct5l-hightpu", 2, 8, {1, 4, 8}},
    {"tpu-v5-lite-podslice", "ct5lp-hightpu", 2, 256, {1, 4, 8}},
    {"tpu-v5p-slice", "ct5p-hightpu", 3, 8960, {4}},
    {"tpu-v6e-slice", "ct6e-standard", 2, 256, {1, 4, 8}},
    {"tpu7x", "tpu7x-standard", 3, 9216, {1, 4}, true},
}};

const Series& series_of(const std::string& accelerator) {
  std::vector<std::string> known;
  for (const auto& series : all_series) {
    if (series.accelerator == accelerator) return series;
    known.emplace_back(series.accelerator);
  }
  throw Error("the accelerator {} is not one of {}", quote(accelerator), join(known));
}

std::int64_t chips_in(const std::string& topology, const Series& series) {
  const auto refusal = [&](const std::string& why) {
    return Error("the topology {} does not suit {}: {}", quote(topology), series.accelerator, why);
  };
  const auto parsed = TpuTopology::parse(topology);
  if (!parsed || parsed->axes.size() != series.axes)
    throw refusal(series.axes == 2 ? "it must be like 2x4" : "it must be like 2x2x4");
  if (parsed->chips > series.most_chips)
    throw refusal(fmt::format("a slice has at most {} chips", series.most_chips));
  if (series.axes == 2 && !std::has_single_bit(static_cast<std::uint64_t>(parsed->chips)))
    throw refusal("each axis must be a power of two");
  const auto is_even = [](std::int64_t length) { return length % 2 == 0; };
  if (parsed->chips > 1 && std::ranges::count_if(parsed->axes, is_even) < 2)
    throw refusal("it cannot be made of hosts of 2x2 chips");
  return parsed->chips;
}

/// Largest first.
std::vector<std::int64_t> host_sizes(const Series& series, std::int64_t chips) {
  std::vector<std::int64_t> sizes;
  if (std::count(series.lone_hosts.begin(), series.lone_hosts.end(), chips) > 0)
    sizes.push_back(chips);
  if (chips > chips_of_a_shared_host && !series.accelerator.ends_with("-device"))
    sizes.push_back(chips_of_a_shared_host);
  return sizes;
}

bool can_share(const Series& series, std::int64_t slice, std::int64_t host, std::int64_t wanted) {
  return host % wanted == 0 && (host == slice || series.is_tpu7x);
}

std::int64_t host_size(const Series& series, std::int64_t slice, const std::string& topology,
                       const ChipWish& wish, std::int64_t pods_at_once) {
  auto sizes = host_sizes(series, slice);
  if (sizes.empty()) throw Error("{} has no slice of {}", series.accelerator, topology);
  if (sizes.size() == 2 && pods_at_once == slice / sizes[1]) std::swap(sizes[0], sizes[1]);
  for (const auto& choice : wish.choices) {
    for (const auto size : sizes) {
      if (choice.all ? size >= choice.count : size == choice.count) return size;
    }
    for (const auto size : sizes) {
      if (wish.through_dra && can_share(series, slice, size, choice.count)) return size;
    }
  }
  throw Error("the pod asks for {} TPU chips, but a host of a {} slice of {} has {}{}",
              wish.choices.at(0).count, topology, series.accelerator, sizes[0],
              sizes.size() == 2 ? fmt::format(" or {}", sizes[1]) : "");
}

}  // namespace

Machines machines_for(const std::string& accelerator, const std::string& topology,
                      const ChipWish& wish, std::int64_t pods_at_once) {
  const auto& series = series_of(accelerator);
  const auto chips = chips_in(topology, series);
  const auto per_host = host_size(series, chips, topology, wish, pods_at_once);
  Machines machines{fmt::format("{}-{}t", series.machine, per_host), chips / per_host};
  // GKE refuses a topology for a slice of one host.
  if (machines.count == 1) return machines;
  if (series.is_tpu7x) {
    machines.placement.policy = "tpu-provisioner-" + topology;
  } else {
    machines.placement.topology = topology;
  }
  return machines;
}

}  // namespace polydra::controller::pools
