#include "core/model/replicas.hpp"

namespace polydra::core {

std::set<std::string> replicas_to_offer(const Device& device, bool can_allocate_shares,
                                        const Holdings& holdings) {
  const auto found = holdings.find(device.name);
  const auto held = found == holdings.end() ? Holding() : found->second;
  auto replicas = held.replicas;
  if (replicas.empty() && (can_allocate_shares || held.whole)) return {};
  for (std::int64_t number = 0; number < device.shares; ++number)
    replicas.insert(replica_name(device.name, number));
  return replicas;
}

}  // namespace polydra::core
