#pragma once

#include "core/agent/driver.hpp"

namespace polydra::core {

/// Every driver that the agent knows, and which backend has each name. It is thread-safe.
class Drivers {
 public:
  /// Starts with the drivers that have state. Each stays its previous backend's, if that is
  /// installed.
  Drivers(DriverEnvironment environment, const std::vector<std::string>& installed);

  /// Gives the name to the backend, in place of any other that it had. Throws if it is taken.
  Driver& assign(const std::string& driver, const std::string& backend);
  void unassign(const std::string& backend);
  /// Another backend that has or wants the name. There is none while `backend` has claims under it.
  std::optional<std::string> contender(const std::string& driver, const std::string& backend);
  /// Sets what is called when another wants the backend's name. `wake` must not call this object.
  void on_contest(const std::string& backend, std::function<void()> wake);
  /// Withdraws the stored drivers that no backend has taken up.
  void uninstall_unassigned() { unassign(""); }

  /// They live as long as this object.
  std::vector<Driver*> of(const std::string& backend);
  /// Never waits, so that probes do not.
  [[nodiscard]] std::vector<Driver*> all() const { return all_.get(); }

 private:
  struct Entry {
    std::unique_ptr<Driver> driver;
    std::string backend{};
  };

  void list_drivers();
  void unassign_except(const std::string& backend, const std::string& kept);

  const DriverEnvironment environment_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  TextMap refused_;  ///< By backend, the name that it waits for.
  /// Not mutex_, which comes before the locks that the callers of on_contest hold.
  std::mutex contest_mutex_;
  std::map<std::string, std::function<void()>> on_contest_;
  Guarded<std::vector<Driver*>> all_;
};

}  // namespace polydra::core
