#include "machine.hpp"

#include <algorithm>
#include <stdexcept>

namespace polydra::amd {
namespace {

constexpr int most_partitions = 8;

Offer start_offer(const Gpu& gpu, const std::string& mode, int index) {
  Offer offer{.gpu = gpu, .mode = mode, .index = index, .parts = gpu.layout.parts_in(mode)};
  offer.hardware_id = gpu.id;
  if (!offer.is_whole()) offer.hardware_id += "-" + mode + "-" + std::to_string(index);
  return offer;
}

// Its name and sizes must not depend on the mode that the GPU happens to be in.
Offer offer_on_demand(const Gpu& gpu, const std::string& mode, int index) {
  const auto& layout = gpu.layout;
  const auto& first = layout.partitions.front();
  const auto found = std::ranges::find(layout.partitions, index, &Partition::index);
  auto offer = start_offer(gpu, mode, index);
  offer.name = first.name() + offer.hardware_id.substr(gpu.id.size());
  offer.exists = mode == layout.compute_mode && found != layout.partitions.end();
  offer.partition = offer.exists ? *found : first;
  for (const auto size : {&Partition::simds, &Partition::compute_units, &Partition::memory})
    offer.partition.*size = first.*size * layout.parts_in(layout.compute_mode) / offer.parts;
  offer.partition.memory = offer.partition.memory >> 20 << 20;
  return offer;
}

// The weights are those of AMD's device plugin. GPUs of one hive are linked directly.
std::int64_t pair_score(const Gpu& a, const Gpu& b) {
  if (a.id == b.id) return 50;
  const bool is_linked = a.layout.hive != 0 && a.layout.hive == b.layout.hive;
  return (is_linked ? 30 : 0) + (a.numa_node == b.numa_node ? 10 : 0);
}

}  // namespace

std::string Partition::name() const {
  return "gpu-" + std::to_string(card) + "-" + std::to_string(render);
}

std::array<std::string, 3> Partition::nodes() const {
  return {"/dev/kfd", "/dev/dri/card" + std::to_string(card),
          "/dev/dri/renderD" + std::to_string(render)};
}

int Layout::parts_in(const std::string& mode) const {
  const auto fixed = [](const std::string& name) {
    return name == "dpx" ? 2 : name == "tpx" ? 3 : name == "qpx" ? 4 : 1;
  };
  if (mode != "cpx") return fixed(mode);
  // CPX has a part for each XCC. The kernel splits only GPUs with an even number of them.
  if (compute_mode != "cpx") return fixed(compute_mode) * static_cast<int>(partitions.front().xccs);
  if (available_modes.contains("qpx")) return most_partitions;
  const int least = available_modes.contains("tpx") ? 6 : available_modes.contains("dpx") ? 4 : 2;
  return std::max(least, (partitions.back().index + 2) / 2 * 2);
}

int Layout::own_parts() const {
  return available_modes.empty() ? partitions.back().index + 1 : parts_in(compute_mode);
}

bool Layout::lacks_partitions() const {
  return partitions.empty() || std::ssize(partitions) < own_parts();
}

bool Gpu::owns(const std::string& hardware_id) const {
  return hardware_id == id || hardware_id.starts_with(id + "-");
}

std::string Offer::profile() const {
  return mode.empty() || gpu.layout.memory_mode.empty() ? "" : mode + "_" + gpu.layout.memory_mode;
}

std::vector<Offer> offers_of(const Gpu& gpu) {
  std::vector<Offer> offers;
  if (!gpu.switches) {
    for (const auto& partition : gpu.layout.partitions) {
      auto& offer = offers.emplace_back(start_offer(gpu, gpu.layout.compute_mode, partition.index));
      offer.name = partition.name();
      offer.partition = partition;
    }
    return offers;
  }
  std::set<int> sizes;
  for (const char* mode : compute_modes) {
    const int parts = gpu.layout.parts_in(mode);
    // Counters tell modes apart by their number of parts.
    if (!gpu.layout.available_modes.contains(mode) || !sizes.insert(parts).second) continue;
    for (int index = 0; index < parts; ++index) offers.push_back(offer_on_demand(gpu, mode, index));
  }
  return offers;
}

const Offer* Machine::find(const std::string& hardware_id) const {
  const auto found = std::ranges::find(offers, hardware_id, &Offer::hardware_id);
  return found != offers.end() ? &*found : nullptr;
}

const Offer& Machine::at(const std::string& hardware_id) const {
  if (const auto* offer = find(hardware_id)) return *offer;
  throw std::runtime_error("the device " + hardware_id +
                           " is gone: its GPU has left the bus, or is in another compute mode");
}

std::int64_t Machine::affinity(const std::vector<std::string>& hardware_ids) const {
  std::vector<const Gpu*> chosen;
  std::int64_t score = 0;
  bool is_one_gpu = !hardware_ids.empty();
  for (const auto& id : hardware_ids) {
    const auto& gpu = at(id).gpu;
    for (const auto* other : chosen) score += pair_score(gpu, *other) * most_partitions;
    chosen.push_back(&gpu);
    is_one_gpu = is_one_gpu && gpu.id == chosen.front()->id;
  }
  if (!is_one_gpu) return score;
  // A GPU with fewer partitions goes first, which leaves the larger ones for larger requests.
  return score +
         std::max<std::int64_t>(0, most_partitions - std::ssize(chosen[0]->layout.partitions));
}

}  // namespace polydra::amd
