#pragma once

#include "core/backend/supervisor/backend_slot.hpp"
#include "core/claims/cdi/claim_specs.hpp"
#include "core/claims/store/kubelet_state.hpp"
#include "core/claims/store/ledger.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/devices/inventory/inventory.hpp"

namespace polydra::core {

/// What the work on one driver's claims draws on. Each part guards its own state.
struct ClaimContext {
  const Config& config;
  const std::string& driver;
  const DriverFiles& files;
  Ledger& ledger;
  ClaimSpecs& specs;
  Inventory& inventory;
  BackendSlot& backend;
  /// Null where there is no API server, which is never in DRA mode.
  Cluster* cluster;

  /// Nothing if another thread or process is at work on the claim.
  [[nodiscard]] std::optional<KeyLock> try_lock(const std::string& uid) const {
    KeyLock lock(files.claim_locks());
    return lock.try_add({uid}) ? std::optional(std::move(lock)) : std::nullopt;
  }

  [[nodiscard]] KeyLock lock(const std::string& uid, const CallContext& call) const {
    KeyLock lock(files.claim_locks());
    if (lock.add({uid}, call.deadline, call.stop)) return lock;
    throw Error(
        "{}", stall_or("an earlier call for this claim is still running; the kubelet will retry"));
  }

  /// Why work is overdue: the disk or the ledger's lock if either is stuck, or else the usual
  /// cause.
  [[nodiscard]] std::string stall_or(std::string usual_cause) const {
    auto stall = ledger.stall(1s);
    return stall ? std::move(stall->cause) : std::move(usual_cause);
  }

  [[nodiscard]] std::optional<KubeletClaims> kubelet_claims() const {
    return read_kubelet_state(config.kubernetes.kubelet_dir, driver);
  }
};

}  // namespace polydra::core
