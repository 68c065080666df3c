// How many TPU chips a pod wants on its host.
#pragma once

#include "controller/node_pools/design/workload.hpp"
#include "controller/node_pools/settings.hpp"
#include "controller/runtime/lookup.hpp"

namespace polydra::controller::pools {

struct Chips {
  std::int64_t count = 0;
  /// All that the host has, of which there must be `count` or more.
  bool all = false;
  bool operator==(const Chips&) const = default;
};

struct ChipWish {
  /// Any of them would do, and the first is best. Empty if the pod wants no TPUs.
  std::vector<Chips> choices{};
  bool through_dra = false;
};

ChipWish wish_of(const WaitingPod& pod, const Lookup& lookup, const NodePoolSettings& settings);

}  // namespace polydra::controller::pools
