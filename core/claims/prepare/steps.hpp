// The steps that the kubelet's calls and the agent's own repairs share. The caller of each holds
// the claim's lock, and each can be repeated after a crash at any point.
#pragma once

#include "core/claims/context.hpp"

namespace polydra::core {

/// Only the edits after prepare are complete for a device that is made on demand.
enum class Stage { before_prepare, after_prepare };

/// Asks the backend for the edits as the machine is now. Throws if a device is missing, the backend
/// refuses the set, or no runtime would take an edit.
ClaimEdits edits_now(const ClaimContext& context, BackendApi& backend, const Record& record,
                     Stage stage);
/// Writes the claim's metadata files and its spec. Returns whether the spec has changed.
bool write_spec(const ClaimContext& context, const Record& record, ClaimEdits edits);

/// Has the backend prepare the devices, other than those held for admin access. Returns their lock.
/// The caller keeps that until the record says `prepared`, which tells the next holder of a share.
std::optional<KeyLock> set_up(const ClaimContext& context, BackendApi& backend,
                              const Record& record, const CallContext& call);

/// Removes the spec, has the backend clean up, and erases the record. If this throws, the record
/// goes on holding its devices.
void release(const ClaimContext& context, const Record& record, const CallContext& call);

/// Whether the kubelet got an answer for a record that still says `reserved`, which happens when
/// the line that says `prepared` has been lost.
bool was_answered(const ClaimContext& context, const Record& record);

/// Replaces a recovered record by the whole one that its claim gives.
Record complete(const ClaimContext& context, const BackendApi& backend, const Record& recovered,
                const Claim& claim);

/// Takes a claim from wherever it stands to prepared, with its spec written, or throws. What a new
/// claim's failure leaves half done is undone. `on_busy` is called if another claim is in the way.
/// `claim` is given where it is the agent's own, and otherwise set once it has been read.
Record prepare_claim(const ClaimContext& context, const ClaimRef& ref, std::optional<Claim>& claim,
                     const CallContext& call, const std::function<void()>& on_busy);

}  // namespace polydra::core
