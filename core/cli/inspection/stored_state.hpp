// Reads the agent's state directory without taking a lock or changing anything. Files are
// replaced atomically and records only grow by whole lines, so this is safe while an agent runs.
#pragma once

#include <ctime>

#include "core/claims/store/record.hpp"
#include "core/devices/maintenance/cordons.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {

struct StoredDriver {
  SavedBackend backend{};
  KnownDevices devices{};
  std::vector<Record> records{};
};

struct StoredState {
  std::map<std::string, StoredDriver> drivers{};
  StoredCordons cordons{};
  /// When each claim's record last changed, by UID.
  std::map<std::string, std::time_t> changed{};
  /// Why a file or directory could not be read.
  std::vector<std::string> unreadable{};
  /// Each names a file and what is wrong with it.
  std::vector<std::string> damaged{};
};

StoredState read_stored_state(const fs::path& state_dir);

}  // namespace polydra::core
