#include "nvidia/nvml/reading.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace polydra::nvidia::nvml {
namespace {

// More than any GPU has of placements, or of instances of one profile.
constexpr U32 most_in_a_list = 64;

std::vector<MigProfile> read_profiles(Query& query, std::optional<std::int64_t> gpu_memory) {
  std::map<U32, GpuInstanceProfile> found;
  std::int64_t largest = 0;
  for (U32 index = 0; index < gpu_instance_profiles; ++index) {
    const auto raw = query.get(get_profile, index);
    if (!raw) continue;
    found[index] = *raw;
    largest = std::max(largest, static_cast<std::int64_t>(raw->memory_mib) * mib);
  }
  std::vector<MigProfile> profiles;
  for (const auto& [index, raw] : found) {
    const auto memory = static_cast<std::int64_t>(raw.memory_mib) * mib;
    MigProfile profile{raw.id,
                       profile_name(index, raw.slices, memory, gpu_memory.value_or(largest)),
                       raw.slices,
                       memory,
                       raw.multiprocessors,
                       raw.copy_engines,
                       raw.decoders,
                       raw.encoders,
                       raw.jpeg_engines,
                       raw.ofa_engines};
    std::array<Placement, most_in_a_list> placements{};
    U32 count = most_in_a_list;
    if (!query.call(get_placements, raw.id, placements.data(), &count)) count = 0;
    for (U32 i = 0; i < std::min(count, most_in_a_list); ++i)
      profile.placements.push_back({placements.at(i).start, placements.at(i).size});
    profiles.push_back(std::move(profile));
  }
  return profiles;
}

void read_links(Query& query, const Peers& peers, Properties& into) {
  for (U32 link = 0; link < most_nvlinks; ++link) {
    const auto state = query.get(get_nvlink_state, link);
    if (!state && query.failure()) break;
    if (state != 1U) continue;
    if (query.get(get_nvlink_remote_type, link) == nvswitch) {
      into.has_nvswitch = true;
    } else if (const auto remote = query.get(get_nvlink_remote, link)) {
      ++into.nvlinks[pci_address(*remote)];
    }
  }
  for (const auto& [address, peer] : peers) {
    U32 level = 0;
    // This goes past the query, because a failure may be the other GPU's.
    if (peer != query.device() &&
        query.library().call(get_common_ancestor, query.device(), peer, &level) == Result::success)
      into.ancestors[address] = level;
  }
}

Properties read_properties(Query& query, const Peers& peers, bool with_profiles) {
  Properties properties{.product = query.text(get_name),
                        .vbios = query.text(get_vbios_version),
                        .brand = query.get(get_brand),
                        .architecture = query.get(get_architecture),
                        .is_vgpu = query.get(get_virtualization_mode) == vgpu_guest};
  if (const auto mode = query.get(get_addressing_mode)) properties.addressing_mode = mode->value;
  if (std::pair<int, int> version;
      query.call(get_compute_capability, &version.first, &version.second))
    properties.compute_capability = version;
  if (const auto memory = query.get(get_memory); memory && memory->total > 0)
    properties.memory = memory->total;
  read_links(query, peers, properties);
  if (with_profiles) properties.profiles = read_profiles(query, properties.memory);
  properties.is_complete = !query.failure();
  return properties;
}

std::string clique_of(const FabricInfo& info) {
  if (std::ranges::count(info.cluster_uuid, 0) == std::ssize(info.cluster_uuid)) return {};
  std::string text;
  for (std::size_t i = 0; i < info.cluster_uuid.size(); ++i) {
    const bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", info.cluster_uuid.at(i));
  }
  return fmt::format("{}.{}", text, info.clique);
}

/// Nothing if NVML does not tell.
std::optional<Fabric> read_fabric(Query& query) {
  FabricInfoV3 raw;
  if (!query.call(get_fabric, &raw) && !query.call(get_fabric_v1, &raw.info)) {
    raw.version = struct_version(36, 2);
    if (!query.call(get_fabric, &raw)) return std::nullopt;
  }
  Fabric fabric{static_cast<Fabric::State>(raw.info.state),
                static_cast<std::int32_t>(raw.info.status),
                static_cast<Fabric::Summary>(raw.health_summary)};
  if (fabric.state == Fabric::State::complete && fabric.error == 0)
    fabric.clique = clique_of(raw.info);
  return fabric;
}

/// A signal that cannot be read keeps its value, so that a failing call clears no fault.
Signals read_signals(Query& query, Signals signals) {
  if (const auto action = query.field(Field::recovery_action))
    signals.recovery_action = static_cast<std::int64_t>(*action);
  if (U64 errors = 0; query.call(get_ecc_errors, uncorrected, since_reset, &errors))
    signals.uncorrected_errors = errors;
  U32 corrected_rows = 0, uncorrected_rows = 0, pending = 0, failed = 0;
  if (query.call(get_remapped_rows, &corrected_rows, &uncorrected_rows, &pending, &failed)) {
    signals.remap_pending = pending != 0;
    signals.remap_failed = failed != 0;
  }
  // GPUs before Ampere retire pages instead.
  signals.retirement_pending =
      query.get(get_retirement_pending).value_or(signals.retirement_pending ? 1 : 0) != 0;
  signals.needs_reset = query.needs_reset();
  return signals;
}

using InstancesById = std::map<U32, nvidia::GpuInstance>;

void add_instance(Query& query, GpuInstance handle, InstancesById& instances) {
  GpuInstanceInfo info{};
  if (!query.note(query.library().call(get_gpu_instance_info, handle, &info))) return;
  instances[info.id] = {info.id, info.profile, {info.placement.start, info.placement.size}};
}

void add_mig_device(Query& query, U32 index, const std::vector<MigProfile>& profiles,
                    InstancesById& instances) {
  const auto handle = query.get(get_mig_device, index);
  if (!handle) return;
  Query device(query.library(), *handle);
  const auto instance_id = device.get(get_gpu_instance_id);
  const auto id = device.get(get_compute_instance_id);
  const auto uuid = device.text(get_uuid);
  if (device.failure()) query.note(*device.failure());
  if (!instance_id || !id) return;
  if (!instances.contains(*instance_id)) {
    if (const auto instance = query.get(get_gpu_instance, *instance_id))
      add_instance(query, *instance, instances);
  }
  const auto instance = instances.find(*instance_id);
  if (instance == instances.end()) return;
  const auto profile = std::ranges::find(profiles, instance->second.profile, &MigProfile::id);
  if (profile == profiles.end()) {
    query.note(Result::unknown);
    return;
  }
  const auto size = device.get(get_mig_attributes);
  instance->second.computes.push_back({*id, index, uuid,
                                       size ? size->compute_instance_slices : profile->slices,
                                       size ? size->multiprocessors : profile->multiprocessors});
}

}  // namespace

std::optional<MigMode> read_mig_mode(Query& query) {
  U32 current = 0, pending = 0;
  if (query.call(get_mig_mode, &current, &pending))
    return current == 1 ? MigMode::enabled : MigMode::disabled;
  return query.failure() ? std::nullopt : std::optional(MigMode::unsupported);
}

std::vector<nvidia::GpuInstance> read_instances(Query& query,
                                                const std::vector<MigProfile>& profiles) {
  InstancesById by_id;
  for (const auto& profile : profiles) {
    std::array<GpuInstance, most_in_a_list> handles{};
    U32 count = most_in_a_list;
    if (!query.call(get_gpu_instances, profile.id, handles.data(), &count)) continue;
    for (U32 i = 0; i < std::min(count, most_in_a_list); ++i)
      add_instance(query, handles.at(i), by_id);
  }
  const auto most = std::min(query.get(get_most_mig_devices).value_or(0), most_in_a_list);
  for (U32 index = 0; index < most; ++index) add_mig_device(query, index, profiles, by_id);
  std::vector<nvidia::GpuInstance> instances;
  instances.reserve(by_id.size());
  for (auto& entry : by_id) instances.push_back(std::move(entry.second));
  return instances;
}

Gpu read_gpu(const Library& library, Device device, Gpu gpu, const Peers& peers,
             bool wants_profiles) {
  const auto before = gpu;
  Query state(library, device);
  // If NVML has never told, the GPU is taken for whole, as nearly all are.
  gpu.mig_mode = read_mig_mode(state).value_or(gpu.mig_mode);
  if (const auto minor = state.get(get_minor)) gpu.minor = minor;
  gpu.fabric = read_fabric(state).value_or(gpu.fabric);
  gpu.signals = read_signals(state, gpu.signals);
  bool is_lost = state.is_lost();

  const bool is_split = gpu.mig_mode == MigMode::enabled;
  if (!is_lost && (!gpu.properties.is_complete || gpu.mig_mode != before.mig_mode ||
                   gpu.fabric != before.fabric || !before.answers())) {
    Query query(library, device);
    gpu.properties = read_properties(
        query, peers, is_split || (wants_profiles && gpu.mig_mode == MigMode::disabled));
    is_lost = query.is_lost();
    // Without its profile, an instance would pass for one that was removed.
    if (query.failure() && gpu.properties.profiles.size() < before.properties.profiles.size())
      gpu.properties.profiles = before.properties.profiles;
  }
  Query layout(library, device);
  gpu.instances.clear();
  if (is_split && !is_lost) gpu.instances = read_instances(layout, gpu.properties.profiles);
  gpu.is_lost = is_lost || layout.is_lost();
  gpu.read_failure.clear();
  if (!gpu.minor) {
    gpu.read_failure = "NVML does not tell the number of its device node: " +
                       library.explain(state.failure().value_or(Result::not_supported));
  }
  if (layout.failure())
    gpu.read_failure = "its MIG devices cannot be listed: " + library.explain(*layout.failure());
  if (gpu.is_lost || layout.failure()) {
    gpu.instances = before.instances;
    if (!before.properties.product.empty()) gpu.properties = before.properties;
  }
  return gpu;
}

}  // namespace polydra::nvidia::nvml
