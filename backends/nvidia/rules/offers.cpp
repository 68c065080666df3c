#include "nvidia/rules/offers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/text.hpp>
#include <stdexcept>

namespace polydra::nvidia {
namespace {

Offer placed_on_demand(const Gpu& gpu, const MigProfile& profile, Placement placement) {
  Offer offer{.gpu = &gpu, .profile = &profile, .placement = placement, .on_demand = true};
  for (const auto& instance : gpu.instances) {
    if (instance.profile != profile.id || instance.placement != placement) continue;
    offer.instance = &instance;
    if (!instance.computes.empty()) offer.compute = &instance.computes.front();
  }
  return offer;
}

}  // namespace

std::string MigSlot::hardware_id() const {
  return fmt::format("{}/mig-{}-{}", gpu, profile, start);
}

std::string gpu_of(std::string_view hardware_id) {
  return std::string(hardware_id.substr(0, hardware_id.find('/')));
}

std::optional<MigSlot> slot_of(std::string_view hardware_id) {
  const auto parts = common::split(common::split(hardware_id, '/').back(), '-');
  if (parts.size() != 3 || parts[0] != "mig") return std::nullopt;
  const auto profile = common::number_after("", parts[1]);
  const auto start = common::number_after("", parts[2]);
  if (!profile || !start) return std::nullopt;
  return MigSlot{gpu_of(hardware_id), static_cast<std::uint32_t>(*profile),
                 static_cast<std::uint32_t>(*start)};
}

bool Offer::fills_its_instance() const {
  return on_demand || compute == nullptr || compute->slices >= profile->slices;
}

std::string Offer::hardware_id() const {
  if (!is_mig()) return gpu->uuid;
  const auto id = MigSlot{gpu->uuid, profile->id, placement.start}.hardware_id();
  return fills_its_instance() ? id : fmt::format("{}-{}c-{}", id, compute->slices, compute->id);
}

std::string Offer::name() const {
  if (!is_mig()) return gpu->name();
  auto letters = profile_name();
  std::erase(letters, '.');
  const auto name = fmt::format("{}-mig-{}-{}-{}", gpu->name(), common::slug(letters), profile->id,
                                placement.start);
  return fills_its_instance() ? name : fmt::format("{}-{}", name, compute->id);
}

std::string Offer::profile_name() const {
  return fills_its_instance() ? profile->name
                              : fmt::format("{}c.{}", compute->slices, profile->name);
}

bool is_split_on_demand(const Gpu& gpu, const Settings& settings) {
  return settings.mig_on_demand && !gpu.properties.profiles.empty() && !gpu.properties.is_vgpu &&
         (gpu.mig_mode == MigMode::enabled || gpu.switches_mig_mode_at_once());
}

std::vector<Offer> offers_of(const Gpu& gpu, const Settings& settings) {
  const bool on_demand = is_split_on_demand(gpu, settings);
  std::vector<Offer> offers;
  std::vector<Placement> fixed;
  for (const auto& instance : gpu.instances) {
    if (on_demand && instance.is_own) continue;
    fixed.push_back(instance.placement);
    const auto* profile = gpu.profile(instance.profile);
    if (profile == nullptr) continue;
    for (const auto& compute : instance.computes)
      offers.push_back({&gpu, profile, instance.placement, &instance, &compute});
  }
  const bool can_be_whole = gpu.mig_mode != MigMode::enabled ||
                            (on_demand && fixed.empty() && gpu.switches_mig_mode_at_once());
  // A fault needs a device to be shown on, and to be reset by.
  if (can_be_whole || (offers.empty() && !on_demand && !gpu.answers())) offers.push_back({&gpu});
  if (!on_demand) return offers;
  for (const auto& profile : gpu.properties.profiles) {
    for (const auto placement : profile.placements) {
      if (std::ranges::none_of(fixed, [&](Placement taken) { return taken.overlaps(placement); }))
        offers.push_back(placed_on_demand(gpu, profile, placement));
    }
  }
  return offers;
}

Offer find_offer(const Machine& machine, const Settings& settings, const ClaimedDevice& device) {
  if (const auto* gpu = machine.find(gpu_of(device.hardware_id))) {
    for (const auto& offer : offers_of(*gpu, settings)) {
      if (offer.hardware_id() == device.hardware_id) return offer;
    }
  }
  throw std::runtime_error(fmt::format("{} is gone: {}", device.name,
                                       machine.failure.empty()
                                           ? "its GPU was removed, or its MIG layout has changed"
                                           : machine.failure));
}

MigStrategy mig_strategy_of(const Machine& machine, const Settings& settings) {
  if (settings.mig_strategy != MigStrategy::single) return settings.mig_strategy;
  std::set<std::string> sizes;
  for (const auto& gpu : machine.gpus) {
    for (const auto& offer : offers_of(gpu, settings)) {
      if (!offer.on_demand) sizes.insert(offer.is_mig() ? offer.profile_name() : "whole");
    }
  }
  return sizes.size() > 1 ? MigStrategy::mixed : MigStrategy::single;
}

}  // namespace polydra::nvidia
