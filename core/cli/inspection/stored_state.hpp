// What agents have stored, read without a lock and without any change. Files are replaced whole
// and records only grow by lines, so a reader beside an agent sees nothing half-done.
#pragma once

#include <ctime>

#include "core/claims/store/record.hpp"
#include "core/devices/inventory/known_devices.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {

struct StoredDriver {
  SavedBackend backend{};
  KnownDevices devices{};
  std::vector<Record> records{};
};

struct StoredState {
  std::map<std::string, StoredDriver> drivers{};
  /// By UID, when each record last changed.
  std::map<std::string, std::time_t> changed{};
  /// Why a file or directory could not be read.
  std::vector<std::string> unreadable{};
  /// Each names a file and what is wrong with it.
  std::vector<std::string> damaged{};
};

StoredState read_stored_state(const fs::path& state_dir);

}  // namespace polydra::core
