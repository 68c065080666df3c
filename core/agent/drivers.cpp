#include "core/agent/drivers.hpp"

#include "core/model/state/saved_backend.hpp"

namespace polydra::core {

Drivers::Drivers(DriverEnvironment environment, const std::vector<std::string>& installed)
    : environment_(std::move(environment)) {
  for (const auto& name : stored_drivers(environment_.config.state_dir)) {
    auto& entry = entries_[name] = {std::make_unique<Driver>(name, environment_)};
    const auto backend = entry.driver->last_backend();
    if (std::ranges::count(installed, backend) > 0) entry.backend = backend;
  }
  list_drivers();
}

Driver& Drivers::assign(const std::string& driver, const std::string& backend) {
  const std::lock_guard lock(mutex_);
  // Each name has its own ledger, so under a new one the backend's held devices would look free.
  for (const auto& [name, other] : entries_) {
    if (name == driver || !other.driver || other.driver->last_backend() != backend) continue;
    const auto records = other.driver->claims().records();
    if (records.empty()) continue;
    throw Error(
        "its driver name cannot change to {} while claims are prepared under the old name {}, such "
        "as {}; set backends.{}.driver_name "
        "to the old name until their pods are gone",
        driver, name, records[0].claim.label(), backend);
  }
  auto& entry = entries_[driver];
  unassign_except(backend, driver);
  if (!entry.backend.empty() && entry.backend != backend) {
    refused_[backend] = driver;
    const std::lock_guard waking(contest_mutex_);
    if (const auto& wake = on_contest_[entry.backend]) wake();
    throw Error("the driver name {} is taken by backend {}; set backends.{}.driver_name", driver,
                entry.backend, backend);
  }
  if (!entry.driver) entry.driver = std::make_unique<Driver>(driver, environment_);
  list_drivers();
  entry.backend = backend;
  return *entry.driver;
}

void Drivers::unassign(const std::string& backend) {
  const std::lock_guard lock(mutex_);
  unassign_except(backend, "");
}

std::optional<std::string> Drivers::contender(const std::string& driver,
                                              const std::string& backend) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(driver);
  if (found == entries_.end()) return std::nullopt;
  const auto& entry = found->second;
  if (!entry.backend.empty() && entry.backend != backend) return entry.backend;
  for (const auto& [other, name] : refused_) {
    if (name != driver || other == backend) continue;
    if (entry.backend.empty() || entry.driver->claims().records().empty()) return other;
  }
  return std::nullopt;
}

void Drivers::on_contest(const std::string& backend, std::function<void()> wake) {
  const std::lock_guard lock(contest_mutex_);
  on_contest_[backend] = std::move(wake);
}

void Drivers::unassign_except(const std::string& backend, const std::string& kept) {
  refused_.erase(backend);
  for (auto& [name, entry] : entries_) {
    if (entry.backend != backend || name == kept || !entry.driver) continue;
    entry.backend.clear();
    entry.driver->uninstall();
  }
}

std::vector<Driver*> Drivers::of(const std::string& backend) {
  const std::lock_guard lock(mutex_);
  std::vector<Driver*> drivers;
  for (const auto& [name, entry] : entries_) {
    if (entry.driver && entry.backend == backend) drivers.push_back(entry.driver.get());
  }
  return drivers;
}

void Drivers::list_drivers() {
  std::vector<Driver*> drivers;
  for (const auto& [name, entry] : entries_) {
    if (entry.driver) drivers.push_back(entry.driver.get());
  }
  all_.set(std::move(drivers));
}

}  // namespace polydra::core
