#include "core/claims/claims.hpp"

#include <algorithm>

#include "core/claims/cdi/spec.hpp"
#include "core/claims/repair/recovery.hpp"

namespace polydra::core {
namespace {

// A prepare's own write of a spec is reported too, and one look can serve a burst of them.
constexpr auto spec_settling_time = 20ms;

}  // namespace

Claims::Claims(const DriverContext& driver, std::string boot_id, Hooks hooks)
    : hooks_(std::move(hooks)),
      ledger_(driver.files, std::move(boot_id)),
      specs_(driver.config.cdi_dir, driver.driver, driver.config.node_name),
      metadata_(driver.config.kubernetes.plugins_dir / driver.driver, driver.driver,
                driver.config.node_name),
      context_{driver, ledger_, specs_, metadata_, driver.cluster},
      storage_(driver.files, ledger_),
      cleanup_(context_, cleanup_attempts_, [this] { record_repaired(); }),
      orphans_(context_, [this] { record_repaired(); }),
      spec_repair_(context_),
      service_(context_, {.on_unfinished = [this] { cleanup_job_.wake(); },
                          .on_busy =
                              [this] {
                                orphans_job_.wake();
                                cleanup_job_.wake();
                              },
                          .on_answer = hooks_.on_answer}) {}

bool Claims::may_have_records() const {
  try {
    return !ledger_.empty();
  } catch (const Error&) {
    return true;
  }
}

bool Claims::is_in_kubelet_checkpoint() const {
  return std::ranges::any_of(context_.kubelet_claims().value_or(KubeletClaims()),
                             [](const auto& claim) { return claim.second.names_driver; });
}

TextMap Claims::held_devices(Duration timeout) const {
  TextMap held;
  for (const auto& record : ledger_.all_or_cached(timeout)) {
    for (const auto& device : record.devices) held[device.name] = device.hardware_id;
  }
  return held;
}

Holdings Claims::holdings() const {
  Holdings holdings;
  try {
    for (const auto& record : ledger_.all_or_cached()) {
      for (const auto& device : record.devices) {
        auto& holding = holdings[device.name];
        if (device.admin) continue;
        holding.whole |= device.share_id.empty();
        holding.in_shares |= !device.share_id.empty() && device.replicas.empty();
        holding.replicas.insert(device.replicas.begin(), device.replicas.end());
      }
    }
  } catch (const Error&) {
    return {};
  }
  return holdings;
}

Edits Claims::edits_for(BackendApi& backend, const Record& record, Stage stage) const {
  return flattened(edits_now(context_, backend, record, stage));
}

void Claims::start_repairs() {
  const auto& driver = context_.driver;
  cleanup_job_.start("cleaning up after the claims of " + driver,
                     [this](const auto&) { return cleanup_.step(Clock::now()); });
  orphans_job_.start("looking for orphaned claims of " + driver,
                     [this](const auto& stop) { return orphans_.step(stop); });
  specs_job_.start("repairing the CDI specs of " + driver, [this](const auto&) {
    return is_leader_ ? spec_repair_.step(Clock::now()) : never;
  });
}

void Claims::stop_repairs() {
  for (auto* job : {&cleanup_job_, &orphans_job_, &specs_job_}) job->stop();
  cleanup_attempts_.request_stop();
  cleanup_attempts_.wait();
}

std::vector<std::string> Claims::recover() {
  auto problems = recover_all(context_).problems;
  orphans_job_.wake();
  return problems;
}

std::vector<std::string> Claims::stranded_claims() const {
  std::vector<std::string> warnings;
  for (const auto& record : ledger_.all()) {
    if (record.phase == Phase::released || is_device_plugin_holder(record.claim.uid)) continue;
    warnings.push_back(
        fmt::format("{}: claim {} was prepared in dra mode, and its pods can end only in that "
                    "mode; if they are gone, run polydra claims forget {}",
                    context_.driver, record.claim.label(), record.claim.uid));
  }
  return warnings;
}

void Claims::adopt(BackendApi& backend) { adopt_holders(context_, backend); }

void Claims::set_leader(bool is_leader) {
  if (is_leader_.exchange(is_leader) != is_leader) spec_file_changed("");
}

void Claims::backend_ready() {
  orphans_job_.wake();
  devices_changed();
}

void Claims::devices_changed() {
  cleanup_job_.wake();
  spec_file_changed("");
}

void Claims::spec_file_changed(const std::string& name) {
  if (is_leader_ && spec_repair_.note_change(name)) specs_job_.wake(spec_settling_time);
}

void Claims::metadata_file_changed(const std::string& name) {
  if (!is_leader_) return;
  spec_repair_.note_metadata_change(name);
  specs_job_.wake(spec_settling_time);
}

void Claims::record_repaired() {
  devices_changed();
  hooks_.on_repair();
}

}  // namespace polydra::core
