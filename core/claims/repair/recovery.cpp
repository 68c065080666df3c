#include "core/claims/repair/recovery.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/prepare/plan.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {
namespace {

bool predates_boot(const FileStamp& stamp) {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return stamp.changed_ns / 1'000'000'000 < std::time(nullptr) - uptime.tv_sec - 1;
}

// Setting devices up again could reset them under a container, so it takes evidence of a reboot.
void hold(const ClaimContext& context, Record record, const fs::path& spec) {
  auto evidence = stamp_of(spec);
  if (!evidence) evidence = stamp_of(kubelet_state_file(context.config.kubernetes.kubelet_dir));
  record.phase = Phase::prepared;
  record.boot_id = evidence && predates_boot(*evidence) ? "" : context.ledger.boot_id();
  context.ledger.put(with_hardware(std::move(record), *context.inventory.snapshot()));
}

/// Holds the devices that `find_devices` gives, once the claim is locked and still has no record.
void recover(const ClaimContext& context, const ClaimRef& claim, std::string_view source,
             const std::function<std::vector<HeldDevice>()>& find_devices, Recovery& recovery) {
  try {
    if (context.ledger.find(claim.uid)) return;
    const auto lock = context.try_lock(claim.uid);
    if (!lock || context.ledger.find(claim.uid)) return;
    const Record record{.claim = claim, .devices = find_devices(), .origin = Origin::recovered};
    if (record.devices.empty()) return;
    log::warn("{}: claim {} had no record; its devices are held again, from {}", context.driver,
              claim.label(), source);
    recovery.found_any = true;
    hold(context, record, context.specs.path_of(claim.uid));
  } catch (const Error& error) {
    recovery.problems.push_back(fmt::format("{}: cannot restore the record of claim {}: {}",
                                            context.driver, claim.label(), error.what()));
  }
}

// A previous driver's claim has specs of that driver's, which should go with it. They are found by
// their customary names, "<vendor>-<class>_" and then the UID, or the name of an id that is shared.
std::vector<HeldDevice> with_foreign_specs(const KubeletClaim& claim, const fs::path& spec_dir) {
  auto devices = claim.devices;
  for (const auto& id : claim.cdi_ids) {
    if (!is_cdi_id(id)) continue;
    const auto equals = id.find('=');
    const bool shared = id.find(claim.ref.uid) == std::string::npos;
    const auto stem = replaced(id.substr(0, equals), '/', '-') + "_" +
                      (shared ? id.substr(equals + 1) : claim.ref.uid);
    for (const auto& name : {stem + ".yaml", stem + ".json"}) {
      if (stamp_of(spec_dir / name)) devices.at(0).adopted_ids.push_back({id, name, shared});
    }
  }
  return devices;
}

bool is_spec_name(const std::string& name) {
  return name.find('/') == std::string::npos && printable(name) == name &&
         (name.ends_with(".json") || name.ends_with(".yaml"));
}

bool is_adoptable(const ClaimDevices& held) {
  const auto valid_id = [](const AdoptedId& id) {
    return is_cdi_id(id.id) && is_spec_name(id.file_name);
  };
  const auto valid_device = [&](const HeldDevice& device) {
    return is_dns_label(device.name) && is_utf8(device.request) && is_utf8(device.share_id) &&
           !device.adopted_ids.empty() && std::ranges::all_of(device.adopted_ids, valid_id);
  };
  return is_holder_id(held.holder) && !held.devices.empty() &&
         std::ranges::all_of(held.devices, valid_device);
}

void adopt(const ClaimContext& context, const BackendApi& backend, const ClaimDevices& held) {
  const auto lock = context.lock(held.holder, {after(5s)});
  const auto existing = context.ledger.find(held.holder);
  if (existing && existing->origin != Origin::recovered) return;
  Record record{.claim = {held.holder}, .devices = held.devices, .origin = Origin::adopted};
  const auto kubelet = context.kubelet_claims();
  if (kubelet && kubelet->contains(held.holder)) record.claim = kubelet->at(held.holder).ref;
  for (auto& device : record.devices) {
    device.request = device.request.substr(0, device.request.find('/'));
    device.parameters = defaults_of(backend.description().parameters);
  }
  const auto& ids = record.devices[0].adopted_ids;
  const auto own = std::ranges::find_if(ids, [](const auto& id) { return !id.shared; });
  hold(context, record, context.specs.directory() / (own != ids.end() ? *own : ids[0]).file_name);
  log::info("{}: adopted claim {} from the previous driver", context.driver, record.claim.label());
}

}  // namespace

Recovery recover_from_specs(const ClaimContext& context) {
  Recovery recovery;
  for (const auto& name : list_directory(context.specs.directory())) {
    const auto uid = context.specs.uid_of(name);
    if (!uid) continue;
    const auto read_or_discard = [&] {
      auto devices = context.specs.devices_in(*uid);
      std::error_code left_in_place;
      if (devices.empty()) fs::remove(context.specs.directory() / name, left_in_place);
      return devices;
    };
    recover(context, {*uid}, "its CDI spec", read_or_discard, recovery);
  }
  return recovery;
}

Recovery recover_all(const ClaimContext& context) {
  Recovery recovery;
  const auto kubelet = context.config.mode == Mode::dra ? context.kubelet_claims() : std::nullopt;
  for (const auto& entry : kubelet.value_or(KubeletClaims())) {
    const auto& claim = entry.second;
    if (claim.devices.empty()) continue;
    recover(
        context, claim.ref, "the kubelet's checkpoint",
        [&] { return with_foreign_specs(claim, context.specs.directory()); }, recovery);
  }
  try {
    for (auto& problem : recover_from_specs(context).problems)
      recovery.problems.push_back(std::move(problem));
  } catch (const Error& error) {
    recovery.problems.emplace_back(error.what());
  }
  return recovery;
}

void adopt_holders(const ClaimContext& context, BackendApi& backend) {
  if (!backend.offers("adopt")) return;
  std::vector<ClaimDevices> adoptable;
  try {
    adoptable = backend.adopt();
  } catch (const Error& error) {
    if (backend.exit_reason()) throw;
    log::warn("{}: nothing is adopted from the previous driver: {}", context.driver, error.what());
  }
  if (adoptable.empty()) return;

  // The old driver's state stays where it is, and must not bring a released claim back.
  std::set<std::string> imported;
  const auto files_lock = FileLock::take(context.files.files_lock());
  read_state(context.files.adopted(), context.files.damaged(),
             [&](const Json& json) { json.at("holders").get_to(imported); });
  const auto imported_before = imported.size();
  for (const auto& held : adoptable) {
    if (!is_adoptable(held)) {
      log::warn(
          "{}: the previous driver's claim {} is not adopted: its names or CDI ids are not valid",
          context.driver, quote(held.holder));
    } else if (imported.insert(held.holder).second) {
      adopt(context, backend, held);
    }
  }
  if (imported.size() > imported_before)
    write_state(context.files.adopted(), {{"holders", imported}});
}

}  // namespace polydra::core
