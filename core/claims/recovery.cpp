#include "core/claims/recovery.hpp"

#include <algorithm>

#include "core/claims/plan.hpp"
#include "core/model/names.hpp"
#include "core/state/sealed.hpp"
#include "core/util/json.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

bool written_since_boot(const fs::path& file) {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  const auto stamp = stamp_of(file);
  return stamp && stamp->changed_ns / 1'000'000'000 >= std::time(nullptr) - uptime.tv_sec - 1;
}

// A spec from this boot proves that the devices were set up in it, and must not be reset.
void hold(const ClaimContext& context, Record record, const fs::path& spec) {
  record.phase = Phase::prepared;
  record.boot_id = written_since_boot(spec) ? context.ledger.boot_id() : "";
  context.ledger.put(with_hardware(std::move(record), *context.inventory.snapshot()));
}

void hold_recovered(const ClaimContext& context, Record record, std::string_view evidence) {
  const auto label = record.claim.label();
  const auto spec = context.specs.path_of(record.claim.uid);
  record.origin = Origin::recovered;
  hold(context, std::move(record), spec);
  log::warn("{}: claim {} had no record; its devices are held again, from {}", context.driver,
            label, evidence);
}

bool is_spec_name(const std::string& name) {
  return name.find('/') == std::string::npos && printable(name) == name &&
         (name.ends_with(".json") || name.ends_with(".yaml"));
}

bool is_adoptable(const Holding& holding) {
  const auto valid_id = [](const AdoptedId& id) {
    return is_cdi_id(id.id) && is_spec_name(id.file_name);
  };
  const auto valid_device = [&](const HeldDevice& device) {
    return is_dns_label(device.name) && is_utf8(device.request) && !device.adopted_ids.empty() &&
           std::all_of(device.adopted_ids.begin(), device.adopted_ids.end(), valid_id);
  };
  return is_holder_id(holding.holder) && !holding.devices.empty() &&
         std::all_of(holding.devices.begin(), holding.devices.end(), valid_device);
}

void adopt(const ClaimContext& context, const Backend& backend, const Holding& holding) {
  const auto lock = context.lock(holding.holder, {after(5s)});
  const auto existing = context.ledger.find(holding.holder);
  if (existing && existing->origin != Origin::recovered) return;
  Record record{.claim = {holding.holder}, .devices = holding.devices, .origin = Origin::adopted};
  const auto kubelet = context.kubelet_claims();
  if (kubelet && kubelet->contains(holding.holder)) record.claim = kubelet->at(holding.holder).ref;
  for (auto& device : record.devices) {
    device.request = device.request.substr(0, device.request.find('/'));
    device.parameters = defaults_of(backend.description().parameters);
  }
  const auto& ids = record.devices[0].adopted_ids;
  const auto own = std::find_if(ids.begin(), ids.end(), [](const auto& id) { return !id.shared; });
  hold(context, record, context.specs.directory() / (own != ids.end() ? *own : ids[0]).file_name);
  log::info("{}: adopted claim {} from the previous driver", context.driver, record.claim.label());
}

}  // namespace

bool recover_from_specs(const ClaimContext& context) {
  bool recovered = false;
  for (const auto& name : list_directory(context.specs.directory())) {
    const auto uid = context.specs.uid_of(name);
    if (!uid || (!name.ends_with(".tmp") && context.ledger.find(*uid))) continue;
    const auto lock = context.try_lock(*uid);
    if (!lock) continue;
    auto devices = context.specs.devices_in(*uid);
    if (name.ends_with(".tmp") || devices.empty()) {
      remove_file(context.specs.directory() / name);
    } else if (!context.ledger.find(*uid)) {
      hold_recovered(context, {{*uid}, std::move(devices)}, "its CDI spec");
      recovered = true;
    }
  }
  return recovered;
}

void recover_from_kubelet(const ClaimContext& context) {
  for (const auto& [uid, claim] : context.kubelet_claims().value_or(KubeletClaims())) {
    if (claim.devices.empty() || context.ledger.find(uid)) continue;
    const auto lock = context.try_lock(uid);
    if (lock && !context.ledger.find(uid)) {
      hold_recovered(context, {claim.ref, claim.devices}, "the kubelet's checkpoint");
    }
  }
}

void adopt_holders(const ClaimContext& context, Backend& backend) {
  if (!backend.offers("adopt")) return;
  std::vector<Holding> holdings;
  try {
    holdings = backend.adopt();
  } catch (const Error& error) {
    if (backend.process().death()) throw;
    log::warn("{}: nothing is adopted from the previous driver: {}", context.driver, error.what());
  }
  if (holdings.empty()) return;

  // The old driver's state stays where it is, and must not bring a released claim back.
  std::set<std::string> imported;
  const auto files_lock = FileLock::take(context.files.files_lock());
  read_state(context.files.adopted(), context.files.damaged(),
             [&](const Json& json) { json.at("holders").get_to(imported); });
  const auto imported_before = imported.size();
  for (const auto& holding : holdings) {
    if (!is_adoptable(holding)) {
      log::warn(
          "{}: the previous driver's claim {} is not adopted: its names or CDI ids are not valid",
          context.driver, quote(holding.holder));
    } else if (imported.insert(holding.holder).second) {
      adopt(context, backend, holding);
    }
  }
  if (imported.size() > imported_before)
    write_state(context.files.adopted(), {{"holders", imported}});
}

}  // namespace polydra::core
