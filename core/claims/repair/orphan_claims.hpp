#pragma once

#include "core/base/clock.hpp"
#include "core/base/log.hpp"
#include "core/claims/context.hpp"

namespace polydra::core {

/// Whether the kubelet is certainly done with the record's claim, so that no unprepare need come.
bool kubelet_is_done(const Record& record, const std::string& this_boot,
                     const std::optional<KubeletClaims>& kubelet);

/// Checks records against the API server: releases those whose claim and pod are both certainly
/// gone, and completes recovered ones. A device plugin's records go with their pod. It makes no
/// request about a record that is in ordinary use.
class OrphanClaimGc {
 public:
  /// `on_change` is called when it has released or completed a record.
  OrphanClaimGc(const ClaimContext& context, std::function<void()> on_change)
      : context_(context), on_change_(std::move(on_change)) {}

  /// Returns when to look again. For one thread at a time.
  TimePoint step(const std::stop_token& stop);

 private:
  /// Returns false if a claim was busy, and has to be looked at again.
  bool release_after_plugin_pods();
  void review(Record record, const std::optional<KubeletClaims>& kubelet, const CallContext& call);
  std::optional<Claim> live_claim(const ClaimRef& ref, const Record& record,
                                  const CallContext& call);

  const ClaimContext& context_;
  const std::function<void()> on_change_;
  Backoff retry_{500ms, 60s};
  log::WarningDeduper warnings_;
};

}  // namespace polydra::core
