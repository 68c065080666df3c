#include "nvidia/rules/topology.hpp"

#include <algorithm>

#include "nvidia/rules/offers.hpp"

namespace polydra::nvidia {
namespace {

int links_between(const Gpu& a, const Gpu& b) {
  const auto found = a.properties.nvlinks.find(b.address);
  return found == a.properties.nvlinks.end() ? 0 : found->second;
}

bool are_linked(const Gpu& a, const Gpu& b) {
  return links_between(a, b) > 0 || links_between(b, a) > 0 ||
         (a.properties.has_nvswitch && b.properties.has_nvswitch);
}

std::int64_t pair_score(const Gpu& a, const Gpu& b) {
  // NVML's levels go from 0, for one board, to 50, for different CPU sockets.
  constexpr std::int64_t same_board = 60;
  // MIG devices of one GPU score best, which leaves other GPUs free to be repartitioned.
  if (&a == &b) return same_board + 10;
  const auto ancestor = a.properties.ancestors.find(b.address);
  const auto level = ancestor == a.properties.ancestors.end() ? same_board : ancestor->second;
  const bool uses_nvlink = a.mig_mode != MigMode::enabled && b.mig_mode != MigMode::enabled;
  return (uses_nvlink ? 100 * links_between(a, b) : 0) +
         std::max<std::int64_t>(same_board - level, 0);
}

}  // namespace

std::map<std::string, std::string> nvlink_groups(const Machine& machine) {
  std::map<std::string, std::string> groups;
  for (const auto& first : machine.gpus) {
    if (groups.contains(first.uuid)) continue;
    std::vector<const Gpu*> members{&first};
    for (std::size_t i = 0; i < members.size(); ++i) {
      for (const auto& other : machine.gpus) {
        if (std::ranges::count(members, &other) == 0 && are_linked(*members[i], other))
          members.push_back(&other);
      }
    }
    if (members.size() == 1) continue;
    const auto* lowest = std::ranges::min(members, {}, &Gpu::address);
    for (const auto* member : members) groups[member->uuid] = lowest->address;
  }
  return groups;
}

std::int64_t affinity(const Machine& machine, const std::vector<std::string>& hardware_ids) {
  std::vector<const Gpu*> gpus;
  for (const auto& id : hardware_ids) {
    if (const auto* gpu = machine.find(gpu_of(id))) gpus.push_back(gpu);
  }
  // The two ends of a link may disagree, and the score must not depend on the order.
  std::ranges::sort(gpus);
  std::int64_t score = 0;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) score += pair_score(*gpus[j], *gpus[i]);
  }
  return score;
}

}  // namespace polydra::nvidia
