#include "core/devices/inventory/inventory.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/locks.hpp"

namespace polydra::core {
namespace {

constexpr Duration max_recovery_delay = 5s;
constexpr Duration reset_delay_after = 60s;

constexpr auto longest_wait_for_names = 1s;

HealthReports reports_in(const Scan& scan) {
  HealthReports reports;
  for (const auto& device : scan.devices) {
    const auto given = scan.health.find(device.hardware_id);
    reports[device.hardware_id] = given != scan.health.end() ? given->second : HealthReport{};
  }
  return reports;
}

// A reason may hold a reading that differs each time, which is not worth a write to the disk.
bool same_but_for_reasons(const KnownDevices& a, const KnownDevices& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.device == y.device && x.present == y.present && x.health.health == y.health.health;
  });
}

}  // namespace

TimePoint HealthDamper::update(HealthReport& shown, const HealthReport& reported, TimePoint now) {
  if (reported.health >= shown.health) {
    if (reported.health > shown.health && recovered_at_ != never) {
      const bool relapsed = now - recovered_at_ < reset_delay_after;
      recovery_delay_ = relapsed ? std::min(recovery_delay_ * 2, max_recovery_delay)
                                 : HealthDamper().recovery_delay_;
    }
    shown = reported;
    better_since_ = never;
    return never;
  }
  better_since_ = std::min(better_since_, now);
  if (now < better_since_ + recovery_delay_) return better_since_ + recovery_delay_;
  shown = reported;
  better_since_ = never;
  recovered_at_ = now;
  return never;
}

Inventory::Inventory(DriverFiles files, Duration unknown_grace, Listener listener)
    : files_(std::move(files)),
      unknown_grace_(unknown_grace),
      listener_(std::move(listener)),
      unknown_from_(after(unknown_grace)) {
  load_and_store();
  const std::lock_guard lock(mutex_);
  publish_snapshot();
}

std::shared_ptr<const Snapshot> Inventory::snapshot() {
  const std::lock_guard lock(snapshot_mutex_);
  return snapshot_;
}

std::shared_ptr<const Snapshot> Inventory::next(const std::shared_ptr<const Snapshot>& seen,
                                                TimePoint deadline, const std::stop_token& stop) {
  std::unique_lock lock(snapshot_mutex_);
  replaced_.wait_until(lock, stop, deadline, [&] { return snapshot_ != seen; });
  return snapshot_;
}

std::vector<Device> Inventory::worsened_by(const Scan& scan) {
  const auto reports = reports_in(scan);
  const std::lock_guard lock(mutex_);
  std::vector<Device> worsened;
  for (const auto& known : own_.devices) {
    const auto report = reports.find(known.device.hardware_id);
    if (report == reports.end() ? known.present : report->second.health > known.health.health) {
      worsened.push_back(known.device);
    }
  }
  return worsened;
}

bool Inventory::has_new_devices(const Scan& scan) {
  std::set<std::string_view> known;
  const std::lock_guard lock(mutex_);
  for (const auto& one : own_.devices) known.insert(one.device.hardware_id);
  return std::ranges::any_of(scan.devices,
                             [&](const auto& found) { return !known.contains(found.hardware_id); });
}

void Inventory::apply(Scan scan, const std::set<std::string>& ignored, const TextMap& held,
                      bool exclusion_breaks_set) {
  // Another agent may have named a new device already, and a name should be stored before its use.
  const bool binds_names = has_new_devices(scan);
  if (binds_names) storing_.run(longest_wait_for_names);
  std::unique_lock lock(mutex_);
  own_.exclusion_breaks_set = exclusion_breaks_set;
  merge(std::move(scan), ignored, held);
  settle_health();
  lock.unlock();
  if (binds_names) storing_.run(longest_wait_for_names);
  tick();
}

void Inventory::merge(Scan scan, const std::set<std::string>& ignored, const TextMap& held) {
  std::erase_if(scan.devices,
                [&](const auto& found) { return ignored.contains(found.hardware_id); });
  for (const auto& known : own_.devices) {
    if (!known.present || !ignored.contains(known.device.hardware_id)) continue;
    // A new device in the same PCI slot is ignored too, so that it is later seen as the
    // replacement.
    std::erase_if(scan.devices, [&](const Device& found) {
      return !found.pci_address.empty() && found.pci_address == known.device.pci_address &&
             !reported_.contains(found.hardware_id) && !ignored.contains(found.hardware_id);
    });
    scan.devices.push_back(known.device);
    scan.health[known.device.hardware_id] = known.health;
  }
  own_.devices = merged(own_.devices, scan.devices, held, scan.configured_away);
  configured_away_ = std::move(scan.configured_away);
  own_.notices = std::move(scan.notices);
  own_.counters = scan.counters;
  own_.settled = true;
  reported_ = reports_in(scan);
  reported_.merge(scan.health);  // The backend may know why a device is gone.
  unknown_from_ = never;
}

void Inventory::offer(std::set<std::string> excluded) {
  update([&] {
    if (!std::exchange(own_.offered, true)) {
      own_.settled = false;
      unknown_from_ = after(unknown_grace_);
    }
    own_.excluded = std::move(excluded);
  });
}

void Inventory::withdraw() {
  update([&] {
    own_.offered = false;
    own_.settled = true;
  });
}

void Inventory::set_cordons(Cordons named) {
  update([&] { own_.cordons = std::move(named); });
}

void Inventory::backend_down(const std::string& reason) {
  update([&] {
    unknown_from_ = std::min(unknown_from_, after(unknown_grace_));
    down_reason_ = reason;
  });
}

void Inventory::end_grace() {
  update([&] { unknown_from_ = Clock::now(); });
}

void Inventory::block(TextMap reasons) {
  update([&] { blocked_ = std::move(reasons); });
}

TimePoint Inventory::tick() {
  return update([] {});
}

TimePoint Inventory::update(const std::function<void()>& change) {
  const auto stamp = stamp_of(files_.devices());
  const std::lock_guard lock(mutex_);
  change();
  auto due = settle_health();
  if (Clock::now() < unknown_from_) due = std::min(due, unknown_from_);
  publish_snapshot();
  if (stamp != stored_stamp_ || !same_but_for_reasons(own_.devices, stored_)) storing_.request();
  return due;
}

TimePoint Inventory::settle_health() {
  const auto now = Clock::now();
  auto due = never;
  decltype(dampers_) dampers;
  for (auto& known : own_.devices) {
    const auto& id = known.device.hardware_id;
    const auto report = reported_.find(id);
    auto& damper = dampers.emplace(id, dampers_[id]).first->second;
    const auto before = known.health.health;
    if (!known.present) {
      damper.update(known.health, health_of_absent(id, reported_, configured_away_), now);
    } else if (report != reported_.end()) {
      due = std::min(due, damper.update(known.health, report->second, now));
    }
    if (known.health.health != before) known.since = std::time(nullptr);
  }
  dampers_ = std::move(dampers);
  return due;
}

void Inventory::load_and_store() {
  try {
    const auto files_lock = FileLock::take(files_.files_lock());
    take_stored_changes();
    store();
    unstored_.end();
  } catch (const std::exception& error) {
    unstored_.begin(fmt::format("device names and health are not stored: {}", error.what()));
  }
}

void Inventory::take_stored_changes() {
  auto stamp = stamp_of(files_.devices());
  if (stamp == stored_stamp_) return;
  const auto loaded = load_devices(files_);
  stamp = stamp_of(files_.devices());
  const std::lock_guard lock(mutex_);
  stored_stamp_ = stamp;
  const bool had_changes = !same_but_for_reasons(own_.devices, stored_);
  if (loaded) own_.devices = reconciled(own_.devices, *loaded);
  // Two releases may describe a device differently, and must not keep correcting each other.
  stored_ = loaded && !had_changes ? own_.devices : loaded.value_or(KnownDevices());
  settle_health();
  publish_snapshot();
}

void Inventory::store() {
  std::unique_lock lock(mutex_);
  if (same_but_for_reasons(own_.devices, stored_)) return;
  auto devices = own_.devices;
  lock.unlock();
  save_devices(files_, devices);
  const auto stamp = stamp_of(files_.devices());
  lock.lock();
  stored_ = std::move(devices);
  stored_stamp_ = stamp;
}

void Inventory::publish_snapshot() {
  const bool overdue = own_.offered && Clock::now() >= unknown_from_;
  own_.settled = own_.settled || overdue;
  const auto before = snapshot();
  const auto impose = [&](KnownDevice& known, HealthReport health) {
    const auto* shown = before ? before->find(known.device.name) : nullptr;
    known.since = shown != nullptr && shown->health.health == health.health ? shown->since
                                                                            : std::time(nullptr);
    known.health = std::move(health);
  };
  auto next = own_;
  for (auto& known : next.devices) {
    const auto block = blocked_.find(known.device.name);
    if (overdue && known.health.health < Health::unknown) {
      impose(known, {Health::unknown, down_reason_});
    } else if (block != blocked_.end() && known.health.health == Health::healthy) {
      impose(known, {Health::degraded, block->second});
    }
  }
  spread_over_overlaps(next.devices);
  next.widen_exclusion();
  next.widen_cordons();
  if (before && *before == next) return;
  const auto now = std::make_shared<const Snapshot>(std::move(next));
  {
    const std::lock_guard lock(snapshot_mutex_);
    snapshot_ = now;
  }
  replaced_.notify_all();
  if (before) listener_(*before, *now);
}

}  // namespace polydra::core
