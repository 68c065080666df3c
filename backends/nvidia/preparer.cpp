#include "nvidia/preparer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "nvidia/driver/nodes.hpp"
#include "nvidia/driver/programs.hpp"
#include "nvidia/nvml/reading.hpp"

namespace polydra::nvidia {
namespace {

void set_time_slice(const Driver& driver, const std::string& gpu, int time_slice) {
  run_nvidia_smi(driver, {"-i", gpu, "-c", "DEFAULT"});
  run_nvidia_smi(driver,
                 {"compute-policy", "-i", gpu, "--set-timeslice", std::to_string(time_slice)});
}

std::vector<std::string> parts_of(const std::string& gpu, std::vector<std::string> hardware_ids) {
  std::erase_if(hardware_ids, [&](const auto& id) { return gpu_of(id) != gpu; });
  return hardware_ids;
}

}  // namespace

// A handle on an instance can keep it from being removed, so the session is ended before and after.
void Preparer::edit_layout(const Gpu& gpu, const Claim& claim,
                           const std::function<void(MigEditor&)>& edit) const {
  scanner_.change([&](nvml::Session& session) {
    session.while_alone(gpu.uuid, [&] {
      MigEditor editor(session.library(), gpu, changes_, parts_of(gpu.uuid, claim.held));
      edit(editor);
    });
  });
  // A change of MIG mode can give the GPU another minor number.
  const auto scan = scanner_.latest();
  if (scan->driver) DeviceNodes(host_, scan->driver->root).make_missing(scan->machine);
}

// The last scan may predate a change by another agent.
bool Preparer::is_in_mig_mode(const Gpu& gpu) const {
  auto& session = scanner_.session();
  const auto in_use = session.use();
  nvml::Device device = nullptr;
  session.library().require("open " + gpu.name(), nvml::get_by_uuid, gpu.uuid.c_str(), &device);
  nvml::Query query(session.library(), device);
  return nvml::read_mig_mode(query) == MigMode::enabled;
}

void Preparer::prepare(const Claim& claim, const OldClaims& adopted) const {
  const auto scan = scanner_.latest();
  for (const auto& device : claim.devices) {
    const auto offer = find_offer(scan->machine, settings_, device);
    const auto& gpu = *offer.gpu;
    if (offer.on_demand) {
      auto beside_its_own = claim;
      for (const auto& other : claim.devices) beside_its_own.held.push_back(other.hardware_id);
      edit_layout(gpu, beside_its_own,
                  [&](MigEditor& editor) { editor.make(slot_of(device.hardware_id).value()); });
    }
    if (offer.is_mig()) continue;
    if (is_split_on_demand(gpu, settings_) &&
        (gpu.mig_mode == MigMode::enabled || is_in_mig_mode(gpu)))
      edit_layout(gpu, claim, [](MigEditor& editor) { editor.make_whole(); });
    // The checkpoint does not say which time slice an adopted holder has, so this one's is
    // believed.
    if (device.others_hold && changes_.time_slice(gpu.uuid) == 0 &&
        adopted.has_time_slice(gpu.uuid))
      changes_.note_time_slice(gpu.uuid, wanted_time_slice(device).value_or(0));
    apply_time_slice(device, scan->driver.value());
  }
}

void Preparer::apply_time_slice(const ClaimedDevice& device, const Driver& driver) const {
  const auto& gpu = device.hardware_id;
  const auto wanted = wanted_time_slice(device);
  const int current = changes_.time_slice(gpu);
  if (device.others_hold) {
    if (wanted.value_or(0) == current) return;
    throw std::runtime_error(fmt::format(
        "{} has the time slice {} for its other holders, and this claim asks for {}; give all "
        "holders of a GPU the same config",
        device.name, time_slice_name(current), time_slice_name(wanted.value_or(0))));
  }
  if (!wanted) {
    if (current != 0) restore_time_slice(gpu);
    return;
  }
  if (*wanted != 0) changes_.note_time_slice(gpu, *wanted);
  set_time_slice(driver, gpu, *wanted);
  if (*wanted == 0) changes_.note_time_slice(gpu, 0);
}

// A GPU that refuses the setting refuses this too, and one tenant's config must not block it.
void Preparer::restore_time_slice(const std::string& gpu) const {
  try {
    if (const auto driver = scanner_.latest()->driver) set_time_slice(*driver, gpu, 0);
  } catch (const std::runtime_error& error) {
    host_.warn(fmt::format("{} may keep its last holder's time slice: {}", gpu, error.what()));
  }
  changes_.note_time_slice(gpu, 0);
}

void Preparer::unprepare(const Claim& claim, const std::vector<OldDevice>& adopted) const {
  for (const auto& device : claim.devices) {
    if (device.others_hold) continue;
    if (const auto slot = slot_of(device.hardware_id)) {
      remove_instance(*slot, claim, adopted);
      continue;
    }
    const auto had_time_slice = [&](const OldDevice& old) {
      return old.gpu == device.hardware_id && old.has_time_slice;
    };
    if (changes_.time_slice(device.hardware_id) != 0 ||
        std::ranges::any_of(adopted, had_time_slice))
      restore_time_slice(device.hardware_id);
  }
}

void Preparer::remove_instance(const MigSlot& slot, const Claim& claim,
                               const std::vector<OldDevice>& adopted) const {
  for (const auto& old : adopted) {
    if (!old.was_made_on_demand || old.gpu != slot.gpu) continue;
    const auto scan = scanner_.latest();
    const auto* gpu = scan->machine.find(slot.gpu);
    const auto is_it = [&](const GpuInstance& one) {
      return slot.is_taken_by(one) && one.id == old.gpu_instance;
    };
    if (gpu != nullptr && std::ranges::any_of(gpu->instances, is_it))
      changes_.note_instance(slot, old.gpu_instance);
  }
  if (!changes_.has_instance(slot)) return changes_.forget_instance(slot);
  const auto scan = scanner_.latest();
  if (!scan->machine.failure.empty()) throw std::runtime_error(scan->machine.failure);
  const auto* gpu = scan->machine.find(slot.gpu);
  // Whatever brings a lost GPU back also removes its instances.
  if (gpu == nullptr || gpu->is_lost) return changes_.forget_instance(slot);
  edit_layout(*gpu, claim, [&](MigEditor& editor) { editor.remove(slot); });
}

void Preparer::reset(const ClaimedDevice& device, const std::vector<std::string>& held) const {
  const auto scan = scanner_.scan();
  // A GPU that needs a reset may no longer list the MIG device that the operator has named.
  const auto* gpu = scan->machine.find(gpu_of(device.hardware_id));
  if (gpu == nullptr) gpu = find_offer(scan->machine, settings_, device).gpu;
  if (gpu->is_lost) {
    throw std::runtime_error(
        fmt::format("{} has fallen off the bus, and only a reboot brings it back", gpu->name()));
  }
  if (!parts_of(gpu->uuid, held).empty()) {
    throw std::runtime_error(fmt::format(
        "a reset reaches all of {}, and claims hold other MIG devices of it; drain those too",
        gpu->name()));
  }
  scanner_.change([&](nvml::Session& session) {
    session.while_closed([&] {
      run_nvidia_smi(scan->driver.value(), {"--gpu-reset", "-i", gpu->uuid});
    });
  });
  faults_.clear(gpu->uuid);
  restore_layout(*gpu);
}

void Preparer::restore_layout(const Gpu& before) const {
  auto wanted = before.instances;
  std::erase_if(wanted, [](const GpuInstance& instance) { return instance.is_own; });
  if (wanted.empty()) return;
  // The GPU's profiles are read anew once it is in MIG mode again.
  const auto edit = [&](const std::function<void(MigEditor&)>& step) {
    const auto scan = scanner_.latest();
    const auto* gpu = scan->machine.find(before.uuid);
    edit_layout(gpu != nullptr ? *gpu : before, {}, step);
  };
  try {
    edit([](MigEditor& editor) { editor.enable(); });
    edit([&](MigEditor& editor) { editor.make_again(wanted); });
  } catch (const std::runtime_error& error) {
    std::vector<std::string> places;
    places.reserve(wanted.size());
    for (const auto& one : wanted)
      places.push_back(fmt::format("{}:{}", one.profile, one.placement.start));
    throw std::runtime_error(fmt::format(
        "the GPU was reset, but its MIG devices were not all made again: {}; they were those of "
        "nvidia-smi mig -i {} -C -cgi {}",
        error.what(), before.uuid, fmt::join(places, ",")));
  }
}

}  // namespace polydra::nvidia
