#include "core/status/claim_status_updater.hpp"

#include "core/devices/cluster/event_recorder.hpp"

namespace polydra::core {
namespace {

// Keeps these requests away from the API server while it is busy starting the pod.
constexpr auto quiet_after_prepare = 1s;

std::vector<DeviceStatus> statuses_of(const Record& record, const Snapshot& snapshot) {
  std::vector<DeviceStatus> statuses;
  for (const auto& held : record.devices) {
    const auto* known = snapshot.find(held.name);
    if (known == nullptr) continue;
    const auto& device = known->device;
    TextMap facts{{"model", device.model},
                  {"hardwareId", device.hardware_id},
                  {"pciAddress", device.pci_address},
                  {"driverVersion", device.driver_version},
                  {"firmwareVersion", device.firmware_version}};
    std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
    for (const auto& name : held.allocated_names())
      statuses.push_back({name, known->health, facts});
  }
  return statuses;
}

// A reason may hold a reading that differs each time, which is not worth a write to the API.
bool same_but_for_reasons(const std::vector<DeviceStatus>& a, const std::vector<DeviceStatus>& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.name == y.name && x.facts == y.facts && x.health.health == y.health.health;
  });
}

}  // namespace

ClaimStatusUpdater::ClaimStatusUpdater(const DriverView& driver, EventRecorder& events)
    : driver_(driver),
      events_(events),
      at_start_(driver.context.inventory.snapshot()),
      users_(driver) {
  if (driver.context.cluster == nullptr) return;
  worker_.start("updating claim status for " + driver.context.driver,
                not_updated_.while_failing(
                    "cannot update claim status and pod Events for " + driver.context.driver,
                    [this](const auto& stop) { return step(stop); }));
}

void ClaimStatusUpdater::wake() { worker_.wake(quiet_after_prepare); }

void ClaimStatusUpdater::set_active(bool active) {
  if (active_.exchange(active) != active) wake();
}

TimePoint ClaimStatusUpdater::step(const std::stop_token& stop) {
  if (!active_) return never;
  const auto& context = driver_.context;
  const auto snapshot = context.inventory.snapshot();
  if (!snapshot->settled || !snapshot->offered) return never;
  const auto records = driver_.prepared_records();
  const auto inherited = inherited_among(records);
  // Without the API server no Event could be sent either, so all waits for the next attempt.
  users_.update(*snapshot, records, doubted_among(inherited), stop);
  restore_reported_health(inherited);
  record_pod_events(*snapshot, records);
  if (context.config.kubernetes.claim_status) update_claims(*snapshot, records, stop);
  return never;
}

std::vector<Record> ClaimStatusUpdater::inherited_among(const std::vector<Record>& records) const {
  std::vector<Record> inherited;
  if (!at_start_) return inherited;
  for (const auto& record : records) {
    std::error_code error;
    const auto written = fs::last_write_time(driver_.claims.record_file(record.claim.uid), error);
    if (!error && written < started_) inherited.push_back(record);
  }
  return inherited;
}

Health ClaimStatusUpdater::health_at_start(const std::string& device) const {
  const auto* known = at_start_->find(device);
  const bool was_told = known != nullptr && known->health.health != Health::unknown;
  return was_told ? known->health.health : Health::healthy;
}

// The pods in an old record may be out of date. They are taken as they are only if the kubelet's
// list would show that, and no Event is owed to them.
std::set<std::string> ClaimStatusUpdater::doubted_among(
    const std::vector<Record>& inherited) const {
  std::set<std::string> doubted;
  if (inherited.empty()) return doubted;
  const bool has_list = !driver_.pod_resources.listing().pods.empty();
  for (const auto& record : inherited) {
    for (const auto& device : record.devices) {
      if (!has_list || health_at_start(device.name) != Health::healthy)
        doubted.insert(record.claim.uid);
    }
  }
  return doubted;
}

void ClaimStatusUpdater::restore_reported_health(const std::vector<Record>& inherited) {
  if (!at_start_) return;
  for (const auto& [name, holders] : driver_.holders(*at_start_, inherited)) {
    for (const auto& holder : holders)
      reported_[{holder.namespace_name, holder.pod, name}] = health_at_start(name);
  }
  at_start_.reset();
}

void ClaimStatusUpdater::record_pod_events(const Snapshot& snapshot,
                                           const std::vector<Record>& records) {
  decltype(reported_) told;
  for (const auto& [name, holders] : driver_.holders(snapshot, records)) {
    const auto* known = snapshot.find(name);
    for (const auto& holder : holders) {
      const std::array key{holder.namespace_name, holder.pod, name};
      if (known == nullptr || holder.pod.empty() || told.contains(key)) continue;
      const auto before = reported_.contains(key) ? reported_.at(key) : Health::healthy;
      // A backend's absence is the operator's trouble, and says nothing of the device.
      told[key] = known->health.health == Health::unknown ? before : known->health.health;
      if (told[key] == before) continue;
      auto event = health_event(driver_.context.driver, *known);
      event.pod = {holder.namespace_name, holder.pod};
      events_.record(std::move(event));
    }
  }
  reported_ = std::move(told);
}

void ClaimStatusUpdater::update_claims(const Snapshot& snapshot, const std::vector<Record>& records,
                                       const std::stop_token& stop) {
  std::set<std::string> current;
  for (const auto& record : records) current.insert(record.claim.uid);
  std::erase_if(written_, [&](const auto& entry) { return !current.contains(entry.first); });
  for (const auto& record : records) {
    if (record.claim.name.empty() || stop.stop_requested()) continue;
    auto statuses = statuses_of(record, snapshot);
    if (same_but_for_reasons(statuses, written_[record.claim.uid])) continue;
    if (driver_.context.cluster->describe_devices(record.claim, driver_.context.driver, statuses,
                                                  {after(10s), stop})) {
      written_[record.claim.uid] = std::move(statuses);
    }
  }
}

}  // namespace polydra::core
