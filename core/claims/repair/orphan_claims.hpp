#pragma once

#include "core/base/backoff.hpp"
#include "core/base/worker.hpp"
#include "core/claims/context.hpp"

namespace polydra::core {

/// Whether the kubelet is certainly done with the record's claim, so that no unprepare need come.
bool kubelet_is_done(const Record& record, const std::string& this_boot,
                     const std::optional<KubeletClaims>& kubelet);

/// Holds records against the API server: releases those whose claim and pod are both gone for
/// certain, and completes recovered ones. A device plugin's go with their pod. Asks about no record
/// that is in ordinary use.
class Collector {
 public:
  /// `on_change` is called when it has released or completed a record.
  Collector(const ClaimContext& context, std::function<void()> on_change);

  void wake() { worker_.wake(); }

 private:
  TimePoint step(const std::stop_token& stop);
  void release_after_plugin_pods();
  void review(Record record, const std::optional<KubeletClaims>& kubelet, const CallContext& call);
  std::optional<Claim> live_claim(const ClaimRef& ref, const Record& record,
                                  const CallContext& call);

  const ClaimContext& context_;
  const std::function<void()> on_change_;
  Backoff retry_{500ms, 60s};
  log::WarningDeduper complaints_;
  Worker worker_;
};

}  // namespace polydra::core
