#include "core/frontends/device_plugin/allocator.hpp"

#include <algorithm>

#include "core/claims/prepare/plan.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"

namespace polydra::core {
namespace {

// A pod whose allocation fails is not tried again, so a restarting backend is worth waiting for.
constexpr auto longest_wait_for_backend = 5s;
// The kubelet admits no other pod meanwhile.
constexpr auto longest_choice = 1s;

bool needs_cdi(const Edits& edits) {
  return !edits.hooks.empty() ||
         std::any_of(edits.mounts.begin(), edits.mounts.end(),
                     [](const MountEdit& mount) { return !mount.type.empty(); });
}

bool overlaps(const Record& record, const Claim& claim) {
  return std::any_of(record.devices.begin(), record.devices.end(), [&](const HeldDevice& held) {
    return std::any_of(claim.devices.begin(), claim.devices.end(),
                       [&](const auto& wanted) { return wanted.device == held.name; });
  });
}

}  // namespace

std::vector<std::string> Allocator::prefer(const PreferredAllocationRequest& request) {
  try {
    const auto backend = context_.backend.wait(after(longest_wait_for_backend), {});
    const auto affinity = [&](const std::vector<std::string>& ids) {
      return backend->offers("affinity") ? backend->affinity(ids) : 0;
    };
    return preferred_devices(*context_.inventory.snapshot(), request, affinity,
                             after(longest_choice));
  } catch (const Error& error) {
    log::warn("{}: leaving the choice of devices to the kubelet: {}", context_.driver,
              error.what());
    return {};
  }
}

Allocation Allocator::allocate(const std::vector<std::string>& devices) {
  const auto backend = context_.backend.wait(after(longest_wait_for_backend), {});
  const auto snapshot = context_.inventory.snapshot();
  const PlanInputs view{context_.driver, context_.config.node_name, *snapshot,
                        backend->description().parameters};
  const auto record = plan_record(own_claim(Mode::device_plugin, devices, view), view);
  require_offered(record, *snapshot);
  auto edits = claims_.edits_for(*backend, record);
  if (!needs_cdi(edits)) return {std::move(edits)};
  Allocation allocation;
  for (const auto& ids : claims_.cdi_ids(record)) {
    for (const auto& id : ids) {
      if (std::count(allocation.cdi_ids.begin(), allocation.cdi_ids.end(), id) == 0) {
        allocation.cdi_ids.push_back(id);
      }
    }
  }
  return allocation;
}

std::optional<std::string> Allocator::start(const std::string& resource,
                                            const std::vector<std::string>& devices,
                                            TimePoint deadline) {
  const auto snapshot = context_.inventory.snapshot();
  auto claim = own_claim(Mode::device_plugin, devices,
                         {context_.driver, context_.config.node_name, *snapshot, {}});
  const std::set<std::string> names(devices.begin(), devices.end());
  std::optional<std::string> answer;
  for (auto& grant :
       read_plugin_checkpoint(context_.config.kubernetes).value_or(std::vector<PluginGrant>())) {
    if (grant.resource_name != resource || grant.devices != names) continue;
    claim.pods = {grant.pod_uid};
    answer = std::move(grant.answer);
  }
  release_earlier_holders(claim, deadline);
  const auto outcome = claims_.service().prepare_own(claim, deadline);
  if (!outcome.error.empty()) throw Error("{}", outcome.error);
  return answer;
}

// The kubelet never says that a container is done with its devices; it only gives them to another.
void Allocator::release_earlier_holders(const Claim& claim, TimePoint deadline) {
  std::vector<ClaimRef> earlier;
  for (const auto& record : claims_.records()) {
    if (!is_device_plugin_holder(record.claim.uid) || !overlaps(record, claim)) continue;
    // In doubt it is the same pod, whose devices must not be reset.
    const bool other_pod = !record.pods.empty() && !claim.pods.empty() && record.pods != claim.pods;
    if (other_pod || record.claim.uid != claim.ref.uid) earlier.push_back(record.claim);
  }
  claims_.service().unprepare(earlier, deadline);
}

}  // namespace polydra::core
