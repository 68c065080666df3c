// The agent's own handling of claims, for one backend and without a cluster. Its ledger, its CDI
// specs and the backend's state_dir are in a scratch directory.
#pragma once

#include "core/agent/node_claims.hpp"
#include "core/claims/context.hpp"
#include "core/cli/inspection/scratch_dir.hpp"
#include "core/cli/trial/deferred_signals.hpp"
#include "core/cli/trial/recording_backend.hpp"
#include "core/cli/trial/side_effects.hpp"
#include "core/devices/cluster/node_labels.hpp"

namespace polydra::core {

/// The one request of each claim that ScratchAgent makes up.
inline constexpr const char* trial_request = "devices";

/// What the scheduler gives of a shared device to a request that names no amount.
TextMap default_share(const Device& device);

/// It is for one thread, which must be the only one when this is created.
class ScratchAgent {
 public:
  struct Options {
    fs::path library;
    BackendSettings settings;
    Backend::Access access = Backend::Access::read_only;
    NodeLedger::Use node_ledger = NodeLedger::Use::ignore;
    CallObserver observer{};
  };
  ScratchAgent(const Config& config, Options options);
  /// Cleans up, and logs a failure of that.
  ~ScratchAgent();

  /// Replaces the backend's process, if any, by a new one that is ready for claims.
  void start();
  void scan();
  /// Returns null if no process has been started.
  [[nodiscard]] RecordingBackend* backend() const { return backend_.get(); }
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() { return inventory_.snapshot(); }

  /// Says which claim of the node's agent, or of the vendor's own driver, holds the device or
  /// another in its counter sets. The backend would not be told of that holder.
  [[nodiscard]] std::optional<std::string> other_holder(const Device& device);

  /// A new claim, as the scheduler or the kubelet would allocate it. It has one share of each
  /// device that is shared.
  [[nodiscard]] Claim claim_for(const std::vector<Device>& devices) const;
  /// The record that the claim would get.
  [[nodiscard]] Record plan(const Claim& claim);
  /// Undoes a prepare that fails, if the backend's process lives. A signal cuts it short.
  Record prepare(const Claim& claim);
  /// Asks for the edits that a container would get now.
  ClaimEdits edits(const Record& record);
  [[nodiscard]] std::string spec_of(const Record& record) const;
  [[nodiscard]] std::vector<std::string> cdi_ids(const Record& record) const;
  void unprepare(const Record& record);
  /// Resets the device as `polydra devices reset` does, in a new process.
  void reset(const Device& device);

  /// Unprepares whatever is still prepared or half prepared, in a new process if the last one has
  /// died. Throws if that keeps failing.
  void clean_up();
  void close();

 private:
  void open();
  void throw_if_interrupted() const;

  const Options options_;
  const Config node_config_;
  const NodeLedger node_;
  /// What follows is destroyed before a signal can end the process.
  const DeferredSignals signals_;
  const ScratchDir scratch_{"polydra-trial"};
  const Config config_;
  const DriverFiles files_;
  Inventory inventory_;
  NodeLabels labels_{nullptr, [] {}};
  Ledger ledger_;
  ClaimSpecs specs_;
  DeviceMetadata metadata_;
  std::unique_ptr<BackendRelease> release_;
  BackendSlot slot_;
  const ClaimContext context_;
  std::shared_ptr<RecordingBackend> backend_;
  bool is_open_ = false;
  std::optional<std::string> restart_reason_;
  /// The claims that `prepare` has been called for since the last `clean_up`.
  std::set<std::string> own_uids_;
};

}  // namespace polydra::core
