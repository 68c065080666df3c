#include "controller/rollouts/assessment.hpp"

#include "core/base/semver.hpp"

namespace polydra::controller {
namespace {

bool has_stale_attributes(const PublishedDevice& device, const std::string& driver) {
  return std::ranges::any_of(device.taints, [&](const DeviceTaint& taint) {
    return taint.key == driver + "/unknown" ||
           (taint.key == driver + "/unhealthy" && taint.value == "vanished");
  });
}

void add_versions(const DeviceSlice& slice, Reported& reported) {
  for (const auto& device : slice.devices) {
    if (has_stale_attributes(device, slice.driver)) continue;
    for (const auto part : {Part::driver, Part::firmware}) {
      const auto found = device.attributes.find(fmt::format("{}Version", name_of(part)));
      if (found != device.attributes.end()) reported.add(part, found->second.text);
    }
  }
}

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

Assessment assess_versions(const RolloutSpec& spec, const Node& node, const Observation& seen) {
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

}  // namespace

void Reported::add(Part part, const std::string& version) {
  if (!version.empty()) versions_[part].insert(version);
}

bool Reported::is_at(Part part, const std::string& wanted) const {
  if (is_silent(part)) return false;
  const auto& versions = versions_.at(part);
  return std::ranges::all_of(versions,
                             [&](const auto& version) { return is_version(version, wanted); });
}

std::string Reported::text(Part part) const {
  return is_silent(part) ? "" : join({versions_.at(part).begin(), versions_.at(part).end()});
}

bool is_version(const std::string& reported, const std::string& wanted) {
  if (reported == wanted) return true;
  const auto have = core::to_semver(reported);
  const auto want = core::to_semver(wanted);
  if (!have || !want) return false;
  return have == want || have->substr(0, have->find('+')) == want || *have + "+0" == want;
}

VersionIndex::VersionIndex(const RolloutSpec& spec, const Objects<DeviceSlice>& slices)
    : backend_(spec.backend) {
  std::map<std::string, std::int64_t> generations;
  for (const auto& [name, slice] : slices) {
    if (slice->driver == spec.driver_name)
      generations[slice->pool] = std::max(generations[slice->pool], slice->generation);
  }
  for (const auto& [name, slice] : slices) {
    if (slice->driver == spec.driver_name && slice->generation == generations[slice->pool])
      add_versions(*slice, by_node_[slice->node_name]);
  }
}

Reported VersionIndex::of(const Node& node) const {
  if (const auto found = by_node_.find(node.meta.name); found != by_node_.end())
    return found->second;
  Reported reported;
  for (const auto part : {Part::driver, Part::firmware})
    reported.add(
        part, node.meta.label(fmt::format("polydra.dev/{}.{}-version", backend_, name_of(part))));
  return reported;
}

TimePoint SettleTracker::unchanged_since(const Node& node, const Reported& reported,
                                         TimePoint now) {
  const auto report = node.boot_id + " " + reported.text(Part::driver);
  const auto& known = earlier_[node.meta.uid];
  return (current_[node.meta.uid] = {report, known.first == report ? known.second : now}).second;
}

bool is_unavailable(const Node& node) { return node.cordoned || !node.ready || has_slot(node); }

Assessment assess(const RolloutSpec& spec, const Node& node, const Observation& seen) {
  const auto needs = assess_versions(spec, node, seen);
  const bool may_install = needs.state == State::outdated || needs.state == State::unreported;
  if (may_install && !spec.installers.at(needs.part).supports(node.os_image))
    return {State::no_image, needs.part};
  return needs;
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
  // After a power cut, a whole fleet must not wait in line for the driver that it has just had.
  const bool risks_nothing = assessment.proven && assessment.driverless;
  if (!risks_nothing && policy_.max_parallel != 0 && working_ >= policy_.max_parallel) return false;
  if (!is_unavailable(node)) {
    const bool costs_nothing = assessment.lost && assessment.driverless;
    if (!costs_nothing && unavailable_ >= policy_.max_unavailable.of(nodes_)) return false;
    ++unavailable_;
  }
  ++working_;
  return true;
}

}  // namespace polydra::controller
