// Keeps `backend try` and `backend check` from disturbing the machine that they run on.
#pragma once

#include "core/base/locks.hpp"
#include "core/cli/inspection/stored_state.hpp"
#include "core/model/description.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// Whether a call of this backend can reach real hardware. It cannot if the backend makes its
/// devices up, or if host_root is only a directory of files that simulate a machine.
bool reaches_hardware(const Config& config, const Description& description);

/// The configuration for a backend that is given as a file. Unless the kubelet's directory is set,
/// it lies under host_root. Throws at a flag that is not one of this backend's.
Config config_for_file(Config config, const fs::path& file);

/// What the node's own agent has stored for a driver.
class NodeLedger {
 public:
  enum class Use {
    ignore,
    /// Takes what can be read.
    read,
    /// Also keeps the agent from preparing the driver's devices for as long as this exists, and
    /// throws unless everything can be read.
    lock,
  };
  NodeLedger(const Config& config, const std::string& driver, Use use);

  [[nodiscard]] const StoredDriver& stored() const { return stored_; }
  [[nodiscard]] bool is_locked() const { return lock_.has_value(); }
  /// The hardware id of each device, by the name that the agent has published.
  [[nodiscard]] TextMap published_names() const;

 private:
  StoredDriver stored_;
  std::optional<KeyLock> lock_;
};

}  // namespace polydra::core
