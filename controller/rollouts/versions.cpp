#include "controller/rollouts/versions.hpp"

#include "core/base/semver.hpp"

namespace polydra::controller {
namespace {

bool has_stale_attributes(const PublishedDevice& device, const std::string& driver) {
  return std::any_of(device.taints.begin(), device.taints.end(), [&](const DeviceTaint& taint) {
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

}  // namespace

void Reported::add(Part part, const std::string& version) {
  if (!version.empty()) versions_[part].insert(version);
}

bool Reported::is_at(Part part, const std::string& wanted) const {
  if (is_silent(part)) return false;
  const auto& versions = versions_.at(part);
  return std::all_of(versions.begin(), versions.end(),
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

}  // namespace polydra::controller
