#include "nvidia/mig.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "nvidia/nvml/reading.hpp"

namespace polydra::nvidia {

MigEditor::MigEditor(const nvml::Library& library, const Gpu& gpu, const Changes& changes,
                     std::vector<std::string> held)
    : library_(library), gpu_(gpu), changes_(changes), held_(std::move(held)) {
  library.require("open " + gpu.name(), nvml::get_by_uuid, gpu.uuid.c_str(), &device_);
}

bool MigEditor::is_enabled() const {
  nvml::U32 current = 0, pending = 0;
  library_.require("read the MIG mode of " + gpu_.name(), nvml::get_mig_mode, device_, &current,
                   &pending);
  return current == 1;
}

std::vector<GpuInstance> MigEditor::instances() const {
  if (!is_enabled()) return {};
  nvml::Query query(library_, device_);
  auto found = nvml::read_instances(query, gpu_.properties.profiles);
  if (query.failure()) {
    throw std::runtime_error(fmt::format("cannot list the MIG devices of {}: {}", gpu_.name(),
                                         library_.explain(*query.failure())));
  }
  for (auto& instance : found) instance.is_own = changes_.owns(gpu_.uuid, instance);
  return found;
}

bool MigEditor::is_held(const GpuInstance& instance) const {
  const MigSlot slot{gpu_.uuid, instance.profile, instance.placement.start};
  return std::ranges::count(held_, slot.hardware_id()) > 0;
}

void MigEditor::set_mode(bool enabled) const {
  const auto action = fmt::format("turn MIG mode {} for {}", enabled ? "on" : "off", gpu_.name());
  if (std::ranges::any_of(held_, [&](const auto& id) { return id == gpu_.uuid; }))
    throw std::runtime_error(fmt::format("cannot {}: another claim holds the GPU", action));
  auto activation = nvml::Result::success;
  library_.require(action, nvml::set_mig_mode, device_, enabled ? 1 : 0, &activation);
  if (activation == nvml::Result::success) return;
  const auto cause = library_.explain(activation);
  // The change would otherwise stay pending, and take effect under some later holder.
  library_.call(nvml::set_mig_mode, device_, enabled ? 0 : 1, &activation);
  throw std::runtime_error(fmt::format("cannot {}: {}", action, cause));
}

// An instance of ours without a holder is left from a claim whose record was lost.
void MigEditor::clear(std::optional<Placement> placement) const {
  auto in_the_way = instances();
  std::erase_if(in_the_way, [&](const auto& other) {
    return placement && !placement->overlaps(other.placement);
  });
  for (const auto& instance : in_the_way) {
    if (instance.is_own && !is_held(instance)) continue;
    throw std::runtime_error(fmt::format(
        "GPU instance {} of {} is in the way, and {}", instance.id, gpu_.name(),
        instance.is_own ? "another claim holds it"
                        : "someone else has made it; remove it, or create a new claim"));
  }
  for (const auto& instance : in_the_way) {
    destroy(instance);
    changes_.forget_instance({gpu_.uuid, instance.profile, instance.placement.start});
  }
}

nvml::GpuInstance MigEditor::handle_of(const GpuInstance& instance) const {
  nvml::GpuInstance handle = nullptr;
  library_.require(fmt::format("open GPU instance {} of {}", instance.id, gpu_.name()),
                   nvml::get_gpu_instance, device_, instance.id, &handle);
  return handle;
}

nvml::GpuInstance MigEditor::create(const MigProfile& profile, Placement placement) const {
  const nvml::Placement raw{placement.start, placement.size};
  nvml::GpuInstance handle = nullptr;
  library_.require(
      fmt::format("make a {} at memory slice {} of {}", profile.name, placement.start, gpu_.name()),
      nvml::create_gpu_instance, device_, profile.id, &raw, &handle);
  return handle;
}

// Of two profiles with as many slices, one has more multiprocessors.
void MigEditor::add_compute_instance(nvml::GpuInstance instance, std::int64_t slices) const {
  std::optional<nvml::ComputeInstanceProfile> best;
  for (nvml::U32 index = 0; index < nvml::compute_instance_profiles; ++index) {
    nvml::ComputeInstanceProfile profile{};
    const auto result = library_.call(nvml::get_compute_profile, instance, index, 0, &profile);
    if (result == nvml::Result::success && profile.slices == slices &&
        (!best || profile.multiprocessors > best->multiprocessors))
      best = profile;
  }
  const auto action =
      fmt::format("make a compute instance of {} slices in {}", slices, gpu_.name());
  if (!best) throw std::runtime_error(fmt::format("cannot {}: NVML has no such profile", action));
  nvml::ComputeInstance made = nullptr;
  library_.require(action, nvml::create_compute_instance, instance, best->id, &made);
}

void MigEditor::destroy(const GpuInstance& instance) const {
  const auto action = fmt::format("remove GPU instance {} of {}", instance.id, gpu_.name());
  auto* const handle = handle_of(instance);
  for (const auto& compute : instance.computes) {
    nvml::ComputeInstance compute_handle = nullptr;
    library_.require(action, nvml::get_compute_instance, handle, compute.id, &compute_handle);
    library_.require(action, nvml::destroy_compute_instance, compute_handle);
  }
  library_.require(action, nvml::destroy_gpu_instance, handle);
}

void MigEditor::make(const MigSlot& slot) {
  const auto& profile = *gpu_.profile(slot.profile);
  for (const auto& instance : instances()) {
    if (!slot.is_taken_by(instance)) continue;
    if (!instance.computes.empty()) return;
    if (instance.is_own) return add_compute_instance(handle_of(instance), profile.slices);
  }
  const auto placement = *std::ranges::find(profile.placements, slot.start, &Placement::start);
  clear(placement);
  changes_.note_instance(slot, std::nullopt);
  if (!is_enabled()) {
    if (!gpu_.switches_mig_mode_at_once()) {
      throw std::runtime_error(fmt::format(
          "MIG mode is off for {}, and turning it on takes a reset; run nvidia-smi -mig 1",
          gpu_.name()));
    }
    set_mode(true);
  }
  nvml::GpuInstance handle = nullptr;
  try {
    handle = create(profile, placement);
  } catch (const std::runtime_error&) {
    // Whatever has taken the place meanwhile is not ours, but the mode may still be to undo.
    changes_.note_instance(slot, nvml::whole_gpu);
    throw;
  }
  if (nvml::GpuInstanceInfo info{};
      library_.call(nvml::get_gpu_instance_info, handle, &info) == nvml::Result::success)
    changes_.note_instance(slot, info.id);
  add_compute_instance(handle, profile.slices);
}

void MigEditor::remove(const MigSlot& slot) {
  auto left = instances();
  const auto own = std::ranges::find_if(
      left, [&](const GpuInstance& one) { return one.is_own && slot.is_taken_by(one); });
  if (own != left.end()) {
    destroy(*own);
    left.erase(own);
  }
  changes_.forget_instance(slot);
  if (!left.empty() || !held_.empty() || !gpu_.switches_mig_mode_at_once() || !is_enabled()) return;
  try {
    set_mode(false);
  } catch (const std::runtime_error&) {
    // The GPU can still be split, and a claim for all of it tries again and tells the cause.
  }
}

void MigEditor::make_whole() {
  if (!is_enabled()) return;
  clear(std::nullopt);
  set_mode(false);
}

void MigEditor::enable() {
  if (!is_enabled()) set_mode(true);
}

void MigEditor::make_again(const std::vector<GpuInstance>& wanted) {
  if (!instances().empty()) return;
  for (const auto& instance : wanted) {
    const auto* profile = gpu_.profile(instance.profile);
    if (profile == nullptr)
      throw std::runtime_error(fmt::format("NVML does not list the profile {}", instance.profile));
    auto* const handle = create(*profile, instance.placement);
    for (const auto& compute : instance.computes) add_compute_instance(handle, compute.slices);
  }
}

}  // namespace polydra::nvidia
