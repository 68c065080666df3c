#include "core/claims/repair/orphan_claims.hpp"

#include "core/claims/prepare/plan.hpp"
#include "core/claims/prepare/steps.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"

namespace polydra::core {

bool kubelet_is_done(const Record& record, const std::string& this_boot,
                     const std::optional<KubeletClaims>& kubelet) {
  return is_from_earlier_boot(record, this_boot) ||
         (kubelet && !kubelet->contains(record.claim.uid));
}

bool OrphanClaimGc::release_after_plugin_pods() {
  bool is_done = true;
  const auto is_over = [&](const std::optional<Record>& record) {
    return record && plugin_pod_is_gone(*record, context_.driver, context_.config.kubernetes);
  };
  for (const auto& record : context_.ledger.select([](const Record& one) {
         return is_device_plugin_holder(one.claim.uid) && one.phase != Phase::released;
       })) {
    if (!is_over(record)) continue;
    // The next pod on the same devices has a record of the same name.
    const auto lock = context_.try_lock(record.claim.uid);
    if (!lock) is_done = false;
    if (!lock || !is_over(context_.ledger.find(record.claim.uid))) continue;
    context_.ledger.mark_released(record.claim.uid);
    on_change_();
  }
  return is_done;
}

TimePoint OrphanClaimGc::step(const std::stop_token& stop) {
  const bool plugins_done = release_after_plugin_pods();
  const auto kubelet = context_.ledger.empty() ? std::nullopt : context_.kubelet_claims();
  const auto doubtful = context_.ledger.select([&](const Record& record) {
    return context_.api != nullptr && !is_device_plugin_holder(record.claim.uid) &&
           record.phase != Phase::released &&
           (record.origin == Origin::recovered ||
            kubelet_is_done(record, context_.ledger.boot_id(), kubelet));
  });
  std::vector<std::string> problems;
  for (const auto& record : doubtful) {
    if (stop.stop_requested()) return never;
    try {
      review(record, kubelet, {after(30s), stop});
    } catch (const Error& error) {
      problems.push_back(fmt::format(
          "{}: claim {} keeps its devices, but cannot be checked: {}; if its pods are gone, run "
          "polydra claims forget {}",
          context_.driver, record.claim.label(), error.what(), record.claim.uid));
    }
  }
  if (!stop.stop_requested()) warnings_.update(problems);
  if (!plugins_done || !problems.empty()) return after(retry_.next());
  retry_.reset();
  return after(jittered(60s));
}

void OrphanClaimGc::review(Record record, const std::optional<KubeletClaims>& kubelet,
                           const CallContext& call) {
  const auto uid = record.claim.uid;
  const bool named_by_kubelet = record.claim.name.empty() && kubelet && kubelet->contains(uid);
  const auto claim =
      live_claim(named_by_kubelet ? kubelet->at(uid).ref : record.claim, record, call);
  const bool needs_name = claim && record.claim.name.empty();
  if (claim && record.origin != Origin::recovered && !needs_name) return;

  const auto lock = context_.lock(uid, {after(1s), call.stop});
  if (context_.ledger.find(uid) != record) return;
  if (!claim) {
    // Read again: the kubelet may have taken the claim up while the API server was being asked.
    if (!kubelet_is_done(record, context_.ledger.boot_id(), context_.kubelet_claims())) return;
    context_.ledger.mark_released(uid);
    log::info("{}: releasing claim {}, which is gone although it was never unprepared",
              context_.driver, record.claim.label());
  } else if (record.origin != Origin::recovered) {
    record.claim = claim->ref;
    context_.ledger.put(record);
  } else if (const auto backend = context_.backend.get()) {
    complete(context_, *backend, record, *claim);
    log::info("{}: rebuilt the record of claim {}", context_.driver, claim->ref.label());
  }
  on_change_();
}

/// Returns nothing if the claim is deleted, replaced, or no longer allocated as the record says.
std::optional<Claim> OrphanClaimGc::live_claim(const ClaimRef& ref, const Record& record,
                                               const CallContext& call) {
  const auto claim =
      ref.name.empty() ? context_.api->claim_by_uid(ref.uid, call) : context_.api->claim(ref, call);
  const bool live =
      claim && is_allocated_as(*claim, record, context_.driver, context_.config.node_name);
  return live ? claim : std::nullopt;
}

}  // namespace polydra::core
