#include "controller/eviction/verdict.hpp"

namespace polydra::controller::eviction {
namespace {

/// The end of the year 9999, after which no time can be written in the API.
constexpr std::time_t end_of_time = 253'402'300'799;

bool tolerates(const DeviceToleration& toleration, const DeviceTaint& taint) {
  return (toleration.effect.empty() || toleration.effect == taint.effect) &&
         (toleration.key.empty() || toleration.key == taint.key) &&
         (!toleration.value || *toleration.value == taint.value);
}

}  // namespace

std::string Verdict::cause() const {
  const auto& taint = source.taint;
  return fmt::format("the device {} has the taint {}{}{}:{}{}", id_of(device), taint.key,
                     taint.value.empty() ? "" : "=", taint.value, taint.effect,
                     source.rule ? ", from the DeviceTaintRule " + source.rule->meta.name : "");
}

std::optional<std::time_t> eviction_time(const DeviceTaint& taint,
                                         const std::vector<DeviceToleration>& tolerations) {
  std::optional<std::int64_t> shortest;
  for (const auto& toleration : tolerations) {
    if (!tolerates(toleration, taint)) continue;
    if (!toleration.seconds) return std::nullopt;
    shortest = std::min(shortest.value_or(*toleration.seconds), *toleration.seconds);
  }
  const auto seconds = std::max<std::int64_t>(shortest.value_or(0), 0);
  // The API server always fills in the time. Without it, no one can say that seconds have passed.
  if (!taint.added) return seconds == 0 ? std::optional<std::time_t>(0) : std::nullopt;
  if (seconds > end_of_time - *taint.added) return std::nullopt;
  return *taint.added + seconds;
}

std::optional<Verdict> verdict_on(const ExtendedPod& pod, const AllocatedClaim& claim,
                                  Taints& taints) {
  if (claim.controlling_pod != pod.meta.uid) return std::nullopt;
  std::optional<Verdict> first;
  for (const auto& device : claim.devices) {
    for (const auto& source : taints.on(device)) {
      const auto due = eviction_time(source.taint, device.tolerations);
      if (due && (!first || *due < first->due)) first = Verdict{*due, device, source};
    }
  }
  return first;
}

}  // namespace polydra::controller::eviction
