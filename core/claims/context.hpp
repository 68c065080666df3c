// For this directory, and for the commands that prepare claims in a ledger of their own. The rest
// of the agent goes through `Claims`, and so cannot change the ledger.
#pragma once

#include "core/claims/cdi/claim_specs.hpp"
#include "core/claims/cdi/device_metadata.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/claims/store/ledger.hpp"
#include "core/devices/driver_context.hpp"

namespace polydra::core {

/// What the work on one driver's claims draws on. Each member guards its own state.
struct ClaimContext : DriverContext {
  Ledger& ledger;
  ClaimSpecs& specs;
  DeviceMetadata& metadata;
  /// Stands for `cluster`, and is null where that is.
  ClaimReader* api;

  /// Returns nothing if another thread or process is at work on the claim.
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

  /// Says why work is overdue: that the disk or the ledger's lock is stuck, if either is.
  [[nodiscard]] std::string stall_or(std::string usual_cause) const {
    auto stall = ledger.stall(1s);
    return stall ? std::move(stall->cause) : std::move(usual_cause);
  }

  [[nodiscard]] std::optional<KubeletClaims> kubelet_claims() const {
    return read_kubelet_state(config.kubernetes.kubelet_dir, driver);
  }
};

}  // namespace polydra::core
