#include "nvidia/rules/health.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace polydra::nvidia {
namespace {

struct KnownXid {
  std::uint64_t xid;
  Health severity;
  const char* meaning;
};

constexpr std::array<KnownXid, 24> known_xids{{
    {13, Health::healthy, "an application's exception"},
    {31, Health::healthy, "an application's bad memory access"},
    {43, Health::healthy, "an application was stopped"},
    {45, Health::healthy, "an application's work was removed"},
    {48, Health::unhealthy, "an uncorrectable memory error"},
    {62, Health::unhealthy, "an internal microcontroller has halted"},
    {63, Health::healthy, "a memory row is to be remapped"},
    {64, Health::unhealthy, "a memory row could not be remapped"},
    {68, Health::healthy, "an application's exception in a video decoder"},
    {74, Health::unhealthy, "an NVLink error"},
    {79, Health::unhealthy, "the GPU has fallen off the bus"},
    {92, Health::healthy, "many corrected memory errors"},
    {93, Health::healthy, "the InfoROM is written too often"},
    {94, Health::healthy, "a contained memory error"},
    {95, Health::unhealthy, "an uncontained memory error"},
    {109, Health::degraded, "a context switch has timed out"},
    {119, Health::unhealthy, "the GSP firmware does not answer"},
    {120, Health::unhealthy, "an error in the GSP firmware"},
    {121, Health::healthy, "a corrected error on the link to the CPU"},
    {140, Health::unhealthy, "an unrecovered memory error"},
    {154, Health::healthy, "the recovery action has changed"},
    {155, Health::degraded, "an NVLink is down"},
    {156, Health::degraded, "a part of the GPU is to be retired"},
    {157, Health::healthy, "a part of the GPU could not be retired"},
}};

const KnownXid* find_xid(std::uint64_t xid) {
  const auto* found = std::ranges::find(known_xids, xid, &KnownXid::xid);
  return found == known_xids.end() ? nullptr : found;
}

// The host passes a device's fault on to all that overlap it. Reported for the whole GPU too, one
// instance's fault would so reach its neighbours.
bool counts_against(const Fault& fault, const Offer& offer, const Settings& settings) {
  if (fault.gpu != offer.gpu->uuid) return false;
  if (!fault.placement) return true;
  const auto is_the_instance = [&](const Offer& one) {
    return one.is_mig() && one.profile->id == fault.profile && one.placement == fault.placement;
  };
  if (offer.is_mig() && !offer.placement.overlaps(*fault.placement)) return false;
  return is_the_instance(offer) ||
         std::ranges::none_of(offers_of(*offer.gpu, settings), is_the_instance);
}

Verdict judge_recovery(std::int64_t action) {
  if (action == 0) return {};
  if (action == 1) return {Health::unhealthy, "the driver asks for a reset of the GPU"};
  if (action == 2) return {Health::unhealthy, "the driver asks for a reboot of the node"};
  const char* step = action == 3   ? "an end to the GPU's peer-to-peer traffic"
                     : action == 4 ? "a reset of the GPU once it is drained"
                     : action == 5 ? "the recovery of the GPU's IMEX domain"
                                   : "a recovery; nvidia-smi -q says which";
  return {Health::degraded, fmt::format("the driver asks for {}", step)};
}

Verdict judge_memory(const Signals& signals) {
  if (signals.remap_failed)
    return {Health::unhealthy, "a faulty memory row could not be remapped; replace the board"};
  if (signals.remap_pending || signals.retirement_pending)
    return {Health::degraded, "faulty memory is waiting to be taken out of use; reset the GPU"};
  if (signals.uncorrected_errors.value_or(0) == 0) return {};
  return {Health::degraded,
          fmt::format("uncorrected ECC errors since its last reset: {}; reset the GPU",
                      *signals.uncorrected_errors)};
}

Verdict judge_fabric(const Fabric& fabric, bool is_on_demand) {
  if (fabric.state == Fabric::State::not_started ||
      (fabric.state == Fabric::State::in_progress && !is_on_demand)) {
    return {Health::degraded,
            "the GPU has not joined its NVLink fabric, so CUDA would fail with error 802; start "
            "nvidia-fabricmanager"};
  }
  if (fabric.state != Fabric::State::complete) return {};
  if (fabric.error != 0) {
    return {Health::degraded,
            fmt::format("the GPU has failed to join its NVLink fabric (NVML error {}); see the log "
                        "of nvidia-fabricmanager",
                        fabric.error)};
  }
  if (fabric.summary != Fabric::Summary::unhealthy && fabric.summary != Fabric::Summary::limited)
    return {};
  return {Health::degraded,
          fmt::format("its NVLink fabric {}; nvidia-smi -q has the details",
                      fabric.summary == Fabric::Summary::limited ? "has limited capacity"
                                                                 : "is unhealthy")};
}

}  // namespace

Health severity_of(std::uint64_t xid, const Settings& settings) {
  if (settings.ignored_xids.contains(xid)) return Health::healthy;
  if (settings.fatal_xids.contains(xid)) return Health::unhealthy;
  const auto* known = find_xid(xid);
  return known != nullptr ? known->severity : Health::healthy;
}

std::string describe_xid(std::uint64_t xid) {
  const auto* known = find_xid(xid);
  return fmt::format("Xid {} ({})", xid,
                     known != nullptr ? known->meaning : "see NVIDIA's Xid catalog");
}

Fault fault_for(const Gpu& gpu, std::uint64_t xid, std::uint32_t gpu_instance) {
  Fault fault{gpu.uuid, xid};
  const bool reaches_all_instances = xid == 79 || xid == 95;
  const auto instance = std::ranges::find(gpu.instances, gpu_instance, &GpuInstance::id);
  if (instance != gpu.instances.end() && !reaches_all_instances) {
    fault.placement = instance->placement;
    fault.profile = instance->profile;
  }
  return fault;
}

bool follow(Fault& fault, const Gpu& gpu) {
  const auto& now = gpu.signals;
  if (!gpu.answers()) return false;
  if ((fault.asked_for_recovery && now.recovery_action == 0) ||
      now.uncorrected_errors.value_or(fault.uncorrected_errors) < fault.uncorrected_errors)
    return true;
  // The other actions end without a reset.
  const auto action = now.recovery_action.value_or(0);
  const bool asks = action == 1 || action == 2 || action == 4;
  fault.asked_for_recovery = fault.asked_for_recovery || asks;
  fault.uncorrected_errors = now.uncorrected_errors.value_or(fault.uncorrected_errors);
  return false;
}

Verdict judge(const Offer& offer, const std::vector<Fault>& faults, const Settings& settings,
              bool fabric_is_on_demand) {
  const auto& gpu = *offer.gpu;
  if (gpu.is_lost) {
    return {Health::unhealthy,
            "the GPU has fallen off the bus; reboot the node, and check its power and cooling"};
  }
  std::vector<Verdict> verdicts;
  for (const auto& fault : faults) {
    if (!counts_against(fault, offer, settings)) continue;
    verdicts.push_back({severity_of(fault.xid, settings),
                        describe_xid(fault.xid) + "; reset the GPU, or reboot the node"});
  }
  if (gpu.signals.needs_reset) verdicts.push_back(judge_recovery(1));
  verdicts.push_back(judge_recovery(gpu.signals.recovery_action.value_or(0)));
  verdicts.push_back(judge_memory(gpu.signals));
  verdicts.push_back(judge_fabric(gpu.fabric, fabric_is_on_demand));
  const auto worst = std::ranges::max(verdicts, {}, &Verdict::health);
  if (worst.health == Health::unhealthy || gpu.read_failure.empty()) return worst;
  return {Health::unknown, gpu.read_failure};
}

}  // namespace polydra::nvidia
