// What is where under state_dir. Every later release must find it there.
#pragma once

#include "core/base/files.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

inline fs::path drivers_dir(const fs::path& state_dir) { return state_dir / "drivers"; }

inline fs::path backend_state_dir(const fs::path& state_dir, const std::string& backend) {
  return state_dir / "backends" / backend;
}

/// Has the id of the boot in which another program was last seen to serve the backend's devices.
inline fs::path rival_file(const fs::path& state_dir, const std::string& backend) {
  return state_dir / "rivals" / backend;
}

/// Where a running agent answers with its report.
inline fs::path report_socket(const fs::path& state_dir) { return state_dir / "report.sock"; }

inline fs::path cordons_file(const fs::path& state_dir) { return state_dir / "cordons"; }
/// Held briefly, around a change to the cordons.
inline fs::path cordons_lock(const fs::path& state_dir) { return state_dir / "cordons.lock"; }
/// For damaged files that are no driver's own.
inline fs::path damaged_dir(const fs::path& state_dir) { return state_dir / "damaged"; }

class DriverFiles {
 public:
  DriverFiles(const fs::path& state_dir, const std::string& driver)
      : root_(drivers_dir(state_dir) / driver) {}

  [[nodiscard]] fs::path backend() const { return root_ / "backend"; }
  [[nodiscard]] fs::path devices() const { return root_ / "devices"; }
  [[nodiscard]] fs::path adopted() const { return root_ / "adopted"; }
  [[nodiscard]] fs::path records() const { return root_ / "claims"; }
  [[nodiscard]] fs::path damaged() const { return root_ / "damaged"; }

  /// Held briefly, around each use of the ledger. Its content tells agents of each other's changes.
  [[nodiscard]] const fs::path& ledger_lock() const { return ledger_lock_; }
  /// Held briefly, around a change to `backend`, `devices` or `adopted`.
  [[nodiscard]] fs::path files_lock() const { return root_ / "files.lock"; }
  /// Has a lock for each UID, which is held for all the work on that claim.
  [[nodiscard]] const fs::path& claim_locks() const { return claim_locks_; }
  /// Has a lock for each device, which is held while a backend prepares or unprepares it.
  [[nodiscard]] const fs::path& device_locks() const { return device_locks_; }
  /// Held by the leader, which is the one agent that publishes.
  [[nodiscard]] fs::path leader_lock() const { return root_ / "lead.lock"; }

 private:
  fs::path root_;
  fs::path ledger_lock_ = root_ / "ledger.lock";
  fs::path claim_locks_ = root_ / "claims.lock";
  fs::path device_locks_ = root_ / "devices.lock";
};

/// The keys in device_locks() that stand for a device and all that it overlaps.
inline std::vector<std::string> device_keys(const std::string& hardware_id,
                                            const Amounts& consumes) {
  std::vector<std::string> keys{"id:" + hardware_id};
  for (const auto& counter : consumes) keys.push_back("counter:" + counter.first);
  return keys;
}

}  // namespace polydra::core
