#include "controller/rollouts/assessment.hpp"

namespace polydra::controller {
namespace {

using State = Assessment::State;

Assessment assess_driver(const RolloutSpec& spec, const Node& node, const Observation& seen) {
  const auto& wanted = spec.installers.at(Part::driver);
  if (seen.reported.is_at(Part::driver, wanted.reported_version)) return {};
  const auto installed = installed_driver(node, spec.backend);
  const bool rebooted = installed && installed->boot_id != node.boot_id;
  const bool proven = rebooted && installed->version == wanted.version;
  // The host may have come up with an older module of its own.
  if (!seen.reported.is_silent(Part::driver))
    return {.state = State::outdated, .lost = proven, .proven = proven};
  // A module stays until a reboot, so in the same boot this is the agent's trouble.
  if (!seen.settled || (installed && !rebooted)) return {State::unreported};
  return {.state = State::outdated, .lost = rebooted, .proven = proven, .driverless = true};
}

}  // namespace

bool is_unavailable(const Node& node) { return node.cordoned || !node.ready || has_slot(node); }

Assessment assess(const RolloutSpec& spec, const Node& node, const Observation& seen) {
  Assessment driver;
  if (spec.installers.contains(Part::driver)) {
    driver =
        is_host_managed(node) ? Assessment{State::host_managed} : assess_driver(spec, node, seen);
    if (driver.state == State::outdated || driver.state == State::unreported) return driver;
  }
  const auto firmware = spec.installers.find(Part::firmware);
  if (firmware == spec.installers.end() ||
      seen.reported.is_at(Part::firmware, firmware->second.reported_version))
    return driver;
  // Firmware is never written unasked to a chip that does not answer.
  return {seen.reported.is_silent(Part::firmware) ? State::unreported : State::outdated,
          Part::firmware};
}

bool wants_start(const RolloutSpec& spec, const Node& node, const Assessment& assessment) {
  if (!node.ready || node.meta.deleting || is_skipped(node)) return false;
  if (assessment.state == State::unreported) return is_approved(node);
  return assessment.state == State::outdated &&
         (spec.policy.auto_upgrade || assessment.lost || is_approved(node));
}

void Budget::count(const Node& node, bool runs_installer) {
  const auto progress = progress_of(node);
  ++nodes_;
  if (is_unavailable(node)) ++unavailable_;
  const bool has_failed = progress && progress->phase == Phase::failed;
  if (has_slot(node) && (!has_failed || runs_installer)) ++working_;
}

bool Budget::take(const Node& node, const Assessment& assessment) {
  if (policy_.max_parallel != 0 && working_ >= policy_.max_parallel) return false;
  if (!is_unavailable(node)) {
    const bool costs_nothing = assessment.lost && assessment.driverless;
    if (!costs_nothing && unavailable_ >= policy_.max_unavailable.of(nodes_)) return false;
    ++unavailable_;
  }
  ++working_;
  return true;
}

}  // namespace polydra::controller
