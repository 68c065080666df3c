#include "core/devices/maintenance/cordons.hpp"

#include <algorithm>

#include "core/base/locks.hpp"
#include "core/base/text.hpp"
#include "core/devices/maintenance/refusal.hpp"
#include "core/model/json.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {

POLYDRA_DEFINE_JSON(StoredCordons, drivers, requests, answers, chips, places)

namespace {

constexpr std::size_t most_remembered_requests = 64;
// Every device that a cordon covers repeats these in its slice and in its metrics.
constexpr std::size_t longest_cordon_text = 250;

std::string cordon(Cordons& cordons, const std::string& device, const MaintenanceRequest& request) {
  const Cordon wanted{device, printable(request.by, longest_cordon_text),
                      printable(request.reason, longest_cordon_text), request.time,
                      request.automatic};
  const auto [entry, is_new] = cordons.emplace(device, wanted);
  auto& current = entry->second;
  const bool takes_over = current.automatic && !request.automatic;
  // A drain repeats its cordon, which must not change who did it and when.
  const bool has_new_reason = !wanted.reason.empty() && wanted.reason != current.reason;
  if (takes_over || has_new_reason) {
    const auto reason = has_new_reason ? wanted.reason : current.reason;
    current = wanted;
    current.reason = reason;
  } else if (!is_new) {
    return fmt::format("{} is already {}", device, cordon_text(device, current));
  }
  return fmt::format("{} is {}", device, cordon_text(device, current));
}

/// Lifts the cordons of the devices whose place this one has taken, and says whether there were
/// any.
bool lift_inherited(StoredCordons& stored, const DeviceName& name, const KnownDevices& devices,
                    bool automatic) {
  bool lifted = false;
  for (const auto& [device, old] : Cordons(stored.drivers[name.driver])) {
    const auto place = stored.places.find(name.driver + "/" + device);
    if (place == stored.places.end() || (automatic && !old.automatic)) continue;
    if (widened({{place->second, old}}, devices).contains(name.device))
      lifted = stored.erase({name.driver, device});
  }
  return lifted;
}

std::string uncordon(StoredCordons& stored, const DeviceName& name, const KnownDevices& devices,
                     bool automatic) {
  const auto& device = name.device;
  const bool had_inherited = lift_inherited(stored, name, devices, automatic);
  const bool had_own = stored.erase(name) || had_inherited;
  const auto covered = widened(stored.of(name.driver), devices);
  const auto other = covered.find(device);
  if (other == covered.end()) return device + (had_own ? " is uncordoned" : " is not cordoned");
  const auto still = cordon_text(device, other->second);
  if (had_own) return fmt::format("{} has lost its own cordon, but is still {}", device, still);
  throw Error("{} has no cordon of its own, but is {}; uncordon {} instead", device, still,
              other->second.device);
}

/// A cordon may outlast its device, and must still be possible to lift.
DeviceName find_cordoned(const StoredCordons& stored, const fs::path& state_dir,
                         const std::string& given) {
  std::vector<DeviceName> matches;
  for (const auto& [driver, cordons] : stored.drivers) {
    for (const auto& entry : cordons) {
      if (given == entry.first || given == driver + "/" + entry.first)
        matches.push_back({driver, entry.first});
    }
  }
  return matches.size() == 1 ? matches[0] : find_stored_device(state_dir, given);
}

}  // namespace

bool StoredCordons::erase(const DeviceName& name) {
  chips.erase(name.driver + "/" + name.device);
  places.erase(name.driver + "/" + name.device);
  return drivers[name.driver].erase(name.device) > 0;
}

Cordons StoredCordons::of(const std::string& driver) const {
  const auto named = drivers.find(driver);
  if (named == drivers.end()) return {};
  auto cordons = named->second;
  for (const auto& [device, cordon] : named->second) {
    if (const auto place = places.find(driver + "/" + device); place != places.end())
      cordons.emplace(place->second, cordon);
    const auto own_chips = chips.find(driver + "/" + device);
    if (own_chips == chips.end()) continue;
    for (const auto& chip : own_chips->second) cordons.emplace(chip, cordon);
  }
  return cordons;
}

Cordons widened(const Cordons& cordons, const KnownDevices& devices) {
  Snapshot snapshot{.devices = devices, .cordons = cordons};
  snapshot.widen_cordons();
  return snapshot.cordons;
}

StoredCordons parse_stored_cordons(const nlohmann::json& json) { return json.get<StoredCordons>(); }

StoredCordons load_cordons(const fs::path& state_dir) {
  StoredCordons stored;
  read_state(cordons_file(state_dir), damaged_dir(state_dir),
             [&](const nlohmann::json& json) { stored = parse_stored_cordons(json); });
  return stored;
}

void update_cordons(const fs::path& state_dir, const std::function<void(StoredCordons&)>& change) {
  const auto lock = FileLock::take(cordons_lock(state_dir));
  auto stored = load_cordons(state_dir);
  const nlohmann::json before = stored;
  change(stored);
  std::erase_if(stored.drivers, [](const auto& entry) { return entry.second.empty(); });
  if (nlohmann::json now = stored; now != before)
    write_state(cordons_file(state_dir), std::move(now));
}

bool take_request(StoredCordons& stored, const std::string& id,
                  const std::vector<MaintenanceRequest>& on_node) {
  auto& taken = stored.requests;
  if (std::ranges::count(taken, id) > 0) return false;
  const auto oldest_done = std::ranges::find_if(taken, [&](const std::string& old) {
    return std::ranges::count(on_node, old, &MaintenanceRequest::id) == 0;
  });
  if (taken.size() >= most_remembered_requests && oldest_done != taken.end()) {
    stored.answers.erase(*oldest_done);
    taken.erase(oldest_done);
  }
  taken.push_back(id);
  return true;
}

std::string apply_to_cordons(StoredCordons& stored, const DeviceName& name,
                             const KnownDevices& devices, const MaintenanceRequest& request) {
  const auto& device = name.device;
  auto& cordons = stored.drivers[name.driver];
  const auto own = cordons.find(device);
  if (request.is_repeat && own == cordons.end())
    throw MaintenanceRefusal(MaintenanceOutcome::not_ours, "someone has uncordoned {}", device);
  if (request.automatic && own != cordons.end() && !own->second.automatic) {
    throw MaintenanceRefusal(MaintenanceOutcome::not_ours, "{} is left alone, since it is {}",
                             device, cordon_text(device, own->second));
  }
  if (request.action != MaintenanceAction::cordon)
    return uncordon(stored, name, devices, request.automatic);
  const Snapshot snapshot{.devices = devices};
  const auto key = name.driver + "/" + device;
  const auto* known = snapshot.find(device);
  if (auto chips = snapshot.chips_by_secondary(); !chips[device].empty()) {
    stored.chips[key] = std::move(chips[device]);
  } else if (known != nullptr && !known->device.pci_address.empty()) {
    // A partition may have its chip's name by now, and a repeat must not narrow the cordon to it.
    stored.places.emplace(key, known->device.pci_address + "/" + known->device.hardware_id);
  }
  return cordon(cordons, device, request);
}

MaintenanceAnswer change_cordon(StoredCordons& stored, const fs::path& state_dir,
                                const MaintenanceRequest& request) {
  const bool is_cordon = request.action == MaintenanceAction::cordon;
  const auto [driver, device] = is_cordon ? find_stored_device(state_dir, request.device)
                                          : find_cordoned(stored, state_dir, request.device);
  const auto devices = stored_devices({state_dir, driver});
  MaintenanceAnswer answer{MaintenanceOutcome::done,
                           apply_to_cordons(stored, {driver, device}, devices, request), driver,
                           device};
  if (!is_cordon) return answer;
  for (const auto& entry : widened({{device, {device}}}, devices))
    answer.covers.push_back(entry.first);
  return answer;
}

}  // namespace polydra::core
