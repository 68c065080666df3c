#pragma once

#include "core/claims/prepare/claim_service.hpp"
#include "core/claims/prepare/steps.hpp"
#include "core/claims/repair/cleanup.hpp"
#include "core/claims/repair/orphan_claims.hpp"
#include "core/claims/repair/spec_repair.hpp"
#include "core/claims/store/storage_check.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {

/// One driver's claims, as the later layers see them. The ledger and the CDI specs are private to
/// it, so they change only through prepare, unprepare and the repair jobs. A `const Claims&` can
/// only read. For any thread, unless a member says otherwise.
class Claims {
 public:
  struct Hooks {
    /// Called for each claim in a prepare or an unprepare.
    std::function<void(Verb, Duration, bool failed)> on_answer;
    /// Called when a repair job has changed a record.
    std::function<void()> on_repair;
  };

  Claims(const DriverContext& driver, std::string boot_id, Hooks hooks);
  ~Claims() { stop_repairs(); }

  ClaimService& service() { return service_; }

  /// Waits for the ledger's lock, and throws if it is stuck.
  [[nodiscard]] std::vector<Record> records() const { return ledger_.all(); }
  /// Returns what was last known if the ledger is locked or its disk is stalled.
  [[nodiscard]] std::vector<Record> cached_records() const { return ledger_.all_or_cached(); }
  /// Returns true also if the ledger cannot be read.
  [[nodiscard]] bool may_have_records() const;
  /// Whether the kubelet's checkpoint has a claim that it will ask this driver to unprepare.
  [[nodiscard]] bool is_in_kubelet_checkpoint() const;
  /// The hardware id of each device that a record holds, by the device's name.
  [[nodiscard]] TextMap held_devices(Duration timeout = 100ms) const;
  /// Never throws: health must be published all the same, and a prepare refuses what is in use.
  [[nodiscard]] Holdings holdings() const;
  [[nodiscard]] fs::path record_file(const std::string& uid) const { return ledger_.file_of(uid); }

  /// What a container would get from this record, which need not be stored. Has no side effects.
  [[nodiscard]] Edits edits_for(BackendApi& backend, const Record& record, Stage stage) const;
  [[nodiscard]] auto cdi_ids(const Record& record) const { return specs_.ids(record); }

  [[nodiscard]] std::vector<Failure> prepare_failures() const { return service_.failures(); }
  [[nodiscard]] TextMap cleanup_failures() const { return cleanup_.failures(); }
  /// Finds out whether a claim could be stored now.
  StorageCheck& storage() { return storage_; }

  void start_repairs();
  /// Once this returns, no repair job changes the inventory or calls a hook.
  void stop_repairs();

  /// Gives a record to each claim that the kubelet's checkpoint or a CDI spec shows to be in use.
  /// Returns what could not be recovered. It is for the start only, because the checkpoint lags.
  std::vector<std::string> recover();
  /// A warning for each claim that DRA mode prepared, and that no other mode can unprepare.
  [[nodiscard]] std::vector<std::string> stranded_claims() const;
  /// Imports the claims that the vendor's own driver had prepared.
  void adopt(BackendApi& backend);

  // Each of these wakes the repair jobs that it concerns.
  /// Only the leader repairs specs, or two releases would keep correcting each other's.
  void set_leader(bool is_leader);
  void backend_ready();
  /// The edits that the backend gives may have changed.
  void devices_changed();
  void spec_file_changed(const std::string& name);
  [[nodiscard]] const fs::path& metadata_dir() const { return metadata_.directory(); }
  void metadata_file_changed(const std::string& name);
  void pods_changed() { orphans_job_.wake(); }

 private:
  void record_repaired();

  const Hooks hooks_;
  mutable Ledger ledger_;
  ClaimSpecs specs_;
  DeviceMetadata metadata_;
  const ClaimContext context_;
  StorageCheck storage_;

  // The repair jobs run apart, so that an API server that is away, or a backend that hangs in one
  // call, holds up only the job that needs it.
  std::atomic<bool> is_leader_ = false;
  Worker cleanup_job_;
  Worker orphans_job_;
  Worker specs_job_;
  Tasks cleanup_attempts_{"cleanup"};
  Cleanup cleanup_;
  OrphanClaimGc orphans_;
  SpecRepair spec_repair_;
  ClaimService service_;
};

}  // namespace polydra::core
