#include "nvidia/rules/devices.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "nvidia/rules/topology.hpp"

namespace polydra::nvidia {
namespace {

using Amounts = std::map<std::string, std::int64_t>;

// Each is at its number in NVML.
constexpr std::array architectures{"",          "",       "Kepler", "Maxwell",      "Pascal",
                                   "Volta",     "Turing", "Ampere", "Ada Lovelace", "Hopper",
                                   "Blackwell", "",       "",       "Rubin"};
constexpr std::array brands{
    "Unknown",   "Quadro",      "Tesla",     "NVS",        "Grid",      "GeForce",
    "Titan",     "NvidiaVApps", "NvidiaVPC", "NvidiaVCS",  "NvidiaVWS", "NvidiaCloudGaming",
    "QuadroRTX", "NvidiaRTX",   "Nvidia",    "GeForceRTX", "TitanRTX"};
constexpr std::array addressing_modes{"None", "HMM", "ATS"};

template <std::size_t count>
void add_enum(const char* attribute, std::optional<std::uint32_t> number,
              const std::array<const char*, count>& names, DeviceSink out) {
  if (!number) return;
  const std::string name = *number < count ? names.at(*number) : "";
  out.string_attribute(attribute, name.empty() ? "Unknown" : name);
}

void add_gpu_attributes(const Gpu& gpu, const Machine& machine, DeviceSink out) {
  const auto& properties = gpu.properties;
  if (!properties.product.empty()) out.string_attribute("productName", properties.product);
  add_enum("brand", properties.brand, brands, out);
  add_enum("architecture", properties.architecture, architectures, out);
  add_enum("addressingMode", properties.addressing_mode, addressing_modes, out);
  if (const auto capability = properties.compute_capability) {
    out.version_attribute("cudaComputeCapability",
                          fmt::format("{}.{}.0", capability->first, capability->second));
  }
  if (const auto cuda = machine.cuda_version) {
    out.version_attribute("cudaDriverVersion",
                          fmt::format("{}.{}.0", *cuda / 1000, *cuda % 1000 / 10));
  }
}

/// The most that any profile has of everything, over all of the GPU's memory slices.
MigProfile whole_of(const Gpu& gpu) {
  MigProfile whole{.placements = {{}}};
  for (const auto& profile : gpu.properties.profiles) {
    for (const auto amount :
         {&MigProfile::slices, &MigProfile::memory, &MigProfile::multiprocessors})
      whole.*amount = std::max(whole.*amount, profile.*amount);
    for (const auto& engine : engines)
      whole.*engine.count = std::max(whole.*engine.count, profile.*engine.count);
    for (const auto placement : profile.placements)
      whole.placements[0].size =
          std::max(whole.placements[0].size, placement.start + placement.size);
  }
  return whole;
}

Amounts capacities_of(const MigProfile& profile) {
  Amounts capacities{{"memory", profile.memory}, {"multiprocessors", profile.multiprocessors}};
  for (const auto& engine : engines) capacities[engine.capacity] = profile.*engine.count;
  return capacities;
}

/// Whether instances from memory slice `start` on can exceed what is `left` of the last engine,
/// while they keep within what is left of the others.
bool can_exceed(const Gpu& gpu, const std::vector<Engine>& counted, const MigProfile& left,
                std::uint32_t start) {
  const auto is_exceeded = [&](const Engine& engine) { return left.*engine.count < 0; };
  if (std::any_of(counted.begin(), counted.end() - 1, is_exceeded)) return false;
  if (is_exceeded(counted.back())) return true;
  for (const auto& profile : gpu.properties.profiles) {
    MigProfile rest;
    for (const auto& engine : counted)
      rest.*engine.count = left.*engine.count - profile.*engine.count;
    const auto leads_there = [&](Placement next) {
      return next.start >= start && next.size > 0 &&
             can_exceed(gpu, counted, rest, next.start + next.size);
    };
    if (std::ranges::any_of(profile.placements, leads_there)) return true;
  }
  return false;
}

/// Faults and cordons spread over shared counters, so an engine gets one only if the memory slices
/// and the other counters do not ration it already.
std::vector<Engine> scarce_engines(const Gpu& gpu, const MigProfile& whole) {
  std::vector<Engine> counted;
  // The last is the rarest.
  for (const auto& engine : std::vector(engines.rbegin(), engines.rend())) {
    counted.push_back(engine);
    if (!can_exceed(gpu, counted, whole, 0)) counted.pop_back();
  }
  return counted;
}

Amounts counters_of(const MigProfile& profile, Placement placement,
                    const std::vector<Engine>& counted) {
  Amounts counters;
  for (auto slice = placement.start; slice < placement.start + placement.size; ++slice)
    counters[fmt::format("memory-slice-{}", slice)] = 1;
  for (const auto& engine : counted) {
    if (profile.*engine.count > 0) counters[engine.counter] = profile.*engine.count;
  }
  return counters;
}

class GpuPublisher {
 public:
  GpuPublisher(const Gpu& gpu, const Machine& machine, const Settings& settings,
               MigStrategy strategy, DeviceSink out)
      : gpu_(gpu), machine_(machine), settings_(settings), strategy_(strategy), out_(out) {}

  void publish(const std::string& nvlink_group) const {
    if (gpu_.answers()) out_.configured_away(gpu_.uuid + "*");
    for (const auto& offer : offers_of(gpu_, settings_)) {
      const auto capacities = capacities_for(offer);
      start(offer, capacities.contains("memory"));
      add_gpu_attributes(gpu_, machine_, out_);
      offer.is_mig() ? describe_mig(offer) : describe_whole(nvlink_group);
      add_capacities(capacities);
      if (is_split_ && offer.fills_its_instance()) add_consumption(offer);
    }
    if (!is_split_) return;
    for (const auto& [name, total] : counters_of(whole_, whole_.placements[0], counted_))
      out_.counter(counter_set(), name, total);
  }

 private:
  [[nodiscard]] std::string counter_set() const { return gpu_.name() + "-counter-set"; }

  [[nodiscard]] Amounts capacities_for(const Offer& offer) const {
    if (!offer.is_mig()) {
      if (is_split_) return capacities_of(whole_);
      return gpu_.properties.memory ? Amounts{{"memory", *gpu_.properties.memory}} : Amounts();
    }
    auto capacities = capacities_of(*offer.profile);
    if (offer.on_demand) return capacities;
    if (!offer.fills_its_instance()) capacities["multiprocessors"] = offer.compute->multiprocessors;
    for (std::uint32_t i = 0; i < offer.placement.size; ++i)
      capacities[fmt::format("memorySlice{}", offer.placement.start + i)] = 1;
    return capacities;
  }

  void start(const Offer& offer, bool has_memory) const {
    const auto by = settings_.consumable_shares;
    const bool is_renamed = settings_.rename_shared && settings_.shares > 1;
    const bool is_named_gpu = !offer.is_mig() || strategy_ == MigStrategy::single;
    out_.device(
        {.hardware_id = offer.hardware_id(),
         .name = offer.name(),
         .model = gpu_.properties.product,
         .pci_address = gpu_.address,
         .driver_version = machine_.driver_version,
         .firmware_version = gpu_.properties.vbios,
         .resource_name = fmt::format("nvidia.com/{}{}", is_named_gpu ? "gpu" : mig_resource(offer),
                                      is_renamed ? ".shared" : ""),
         .secondary = offer.on_demand,
         .shareable =
             by == ConsumableShares::unlimited || (by == ConsumableShares::memory && has_memory),
         .may_share = true,
         .on_demand = offer.on_demand,
         .config_kind = offer.is_mig() ? mig_config : gpu_config});
  }

  // The groups are the names that `nvidia-ctk cdi generate` gives to a device.
  void describe_whole(const std::string& nvlink_group) const {
    out_.string_attribute("type", "gpu");
    if (!gpu_.uuid.starts_with("pci-")) {
      out_.string_attribute("uuid", gpu_.uuid);
      out_.group(gpu_.uuid);
    }
    if (gpu_.index) out_.group(std::to_string(*gpu_.index));
    if (!nvlink_group.empty()) out_.string_attribute("nvlinkGroup", nvlink_group);
    if (!gpu_.fabric.clique.empty()) out_.string_attribute("nvlinkClique", gpu_.fabric.clique);
  }

  void describe_mig(const Offer& offer) const {
    out_.string_attribute("type", "mig");
    out_.string_attribute("parentUUID", gpu_.uuid);
    out_.string_attribute("profile", offer.profile_name());
    if (offer.on_demand || offer.compute->uuid.empty()) return;
    out_.string_attribute("uuid", offer.compute->uuid);
    out_.group(offer.compute->uuid);
    if (gpu_.index) out_.group(fmt::format("{}:{}", *gpu_.index, offer.compute->index));
  }

  void add_capacities(const Amounts& capacities) const {
    const bool by_memory = settings_.consumable_shares == ConsumableShares::memory;
    for (const auto& [name, amount] : capacities) {
      out_.capacity(name, amount);
      if (name != "memory") {
        // Otherwise the first holder would take all of it, and leave room for no other.
        if (settings_.consumable_shares != ConsumableShares::none) out_.request_policy(name, {});
        continue;
      }
      const auto most = amount / mib * mib;
      out_.request_policy(name, {.default_amount = by_memory ? most : 0,
                                 .min = by_memory ? mib : 0,
                                 .max = most,
                                 .step = mib,
                                 .equal_share = by_memory});
    }
  }

  void add_consumption(const Offer& offer) const {
    const auto counters = offer.is_mig() ? counters_of(*offer.profile, offer.placement, counted_)
                                         : counters_of(whole_, whole_.placements[0], counted_);
    for (const auto& [name, amount] : counters) out_.consumes(counter_set(), name, amount);
  }

  const Gpu& gpu_;
  const Machine& machine_;
  const Settings& settings_;
  const MigStrategy strategy_;
  const DeviceSink out_;
  const bool is_split_ = is_split_on_demand(gpu_, settings_);
  const MigProfile whole_ = whole_of(gpu_);
  const std::vector<Engine> counted_ =
      is_split_ ? scarce_engines(gpu_, whole_) : std::vector<Engine>();
};

}  // namespace

std::string mig_resource(const Offer& offer) {
  auto name = "mig-" + offer.profile_name();
  std::ranges::replace(name, '+', '.');
  return name;
}

void publish_devices(const Machine& machine, const Settings& settings, DeviceSink out) {
  const auto strategy = mig_strategy_of(machine, settings);
  if (strategy != settings.mig_strategy) {
    out.problem(
        "mig_strategy is single, but the node has devices of several sizes, so they are named as "
        "for mixed; give every GPU the same MIG profile");
  }
  auto groups = nvlink_groups(machine);
  for (const auto& gpu : machine.gpus) {
    GpuPublisher(gpu, machine, settings, strategy, out).publish(groups[gpu.uuid]);
    if (offers_of(gpu, settings).empty()) {
      out.problem(fmt::format(
          "{} is not offered, because it is in MIG mode and has no MIG device; make some, turn the "
          "mode off, or set mig_on_demand",
          gpu.name()));
    }
  }
}

}  // namespace polydra::nvidia
