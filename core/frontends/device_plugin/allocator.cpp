#include "core/frontends/device_plugin/allocator.hpp"

#include <algorithm>
#include <numeric>

#include "core/claims/prepare/plan.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/devices/inventory/validation.hpp"

namespace polydra::core {
namespace {

// Every set of a host with up to 12 devices.
constexpr std::size_t most_tried = 1000;

/// Ascending positions among the devices that there is a choice of.
using Choice = std::vector<std::size_t>;

bool advance(Choice& choice, std::size_t total) {
  for (auto i = choice.size(); i-- > 0;) {
    if (choice[i] + choice.size() - i == total) continue;
    std::iota(choice.begin() + static_cast<std::ptrdiff_t>(i), choice.end(), choice[i] + 1);
    return true;
  }
  return false;
}

/// Returns the candidate sets, the most promising first.
std::vector<Choice> choices_among(const std::vector<const Device*>& devices, std::size_t count) {
  std::vector<Choice> choices;
  std::set<Choice> seen;
  const auto add = [&](const Choice& choice) {
    if (choice.size() == count && seen.insert(choice).second) choices.push_back(choice);
  };
  std::map<std::string, Choice> groups;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    for (const auto& group : devices[i]->groups) groups[group.first].push_back(i);
  }
  for (const auto& group : groups) add(group.second);
  Choice choice(count);
  for (std::size_t first = 0; first + count <= devices.size() && first < most_tried; ++first) {
    std::iota(choice.begin(), choice.end(), first);
    add(choice);
  }
  std::iota(choice.begin(), choice.end(), 0);
  while (choices.size() < most_tried && advance(choice, devices.size())) add(choice);
  return choices;
}

// A pod whose allocation fails is not tried again, so a restarting backend is worth waiting for.
constexpr auto longest_wait_for_backend = 5s;
// A reset may well take this long. The kubelet admits no other pod meanwhile, nor during a choice.
constexpr auto longest_wait_for_release = 60s;
constexpr auto longest_choice = 1s;

std::shared_ptr<BackendApi> wait_for(BackendSlot& slot) {
  return slot.wait(after(slot.is_released ? longest_wait_for_release : longest_wait_for_backend),
                   {});
}

/// Whether the edits say more than the device plugin API can.
bool needs_cdi(const Edits& edits) {
  const auto has_type = [](const MountEdit& mount) { return !mount.type.empty(); };
  const auto has_details = [](const NodeEdit& node) {
    return node != NodeEdit{node.path, node.host_path, node.permissions};
  };
  return !edits.hooks.empty() || !edits.groups.empty() ||
         std::ranges::any_of(edits.mounts, has_type) ||
         std::ranges::any_of(edits.nodes, has_details);
}

/// The ids by which the kubelet knows each device: its name, or those of its replicas.
using IdsByDevice = std::map<const Device*, std::vector<std::string>>;

IdsByDevice by_device(const std::set<std::string>& ids, const Snapshot& snapshot) {
  IdsByDevice devices;
  for (const auto& id : ids) {
    if (const auto* known = snapshot.find_offered(id)) devices[&known->device].push_back(id);
  }
  return devices;
}

}  // namespace

std::vector<std::string> preferred_devices(const Snapshot& snapshot,
                                           const PreferredAllocationRequest& wanted,
                                           const Affinity& affinity, TimePoint deadline) {
  auto free = by_device(wanted.available, snapshot);
  const auto taken = by_device(wanted.required, snapshot);
  std::vector<const Device*> required;
  std::vector<const Device*> optional;
  for (const auto& known : snapshot.devices) {
    if (const auto found = taken.find(&known.device); found != taken.end()) {
      required.push_back(&known.device);
      free[&known.device] = found->second;
    } else if (free.contains(&known.device)) {
      optional.push_back(&known.device);
    }
  }
  if (wanted.size < required.size() || wanted.size > required.size() + optional.size()) return {};

  // Lower is better.
  std::optional<std::tuple<std::int64_t, std::int64_t, std::size_t, Choice>> best_rank;
  std::vector<std::string> best;
  for (const auto& choice : choices_among(optional, wanted.size - required.size())) {
    if (Clock::now() >= deadline) break;
    auto devices = required;
    for (const auto position : choice) devices.push_back(optional[position]);
    std::vector<std::string> names;
    std::vector<std::string> ids;
    std::vector<std::string> chosen;
    std::int64_t free_replicas = 0;
    std::set<std::optional<std::int64_t>> numa_nodes;
    for (const auto* device : devices) {
      names.push_back(device->name);
      ids.push_back(device->hardware_id);
      chosen.push_back(free.at(device).front());
      free_replicas += std::ssize(free.at(device));
      numa_nodes.insert(numa_node_of(*device));
    }
    const auto score = snapshot.split_group(names) ? -1 : affinity(ids);
    if (score < 0) continue;
    if (auto rank = std::tuple(-score, -free_replicas, numa_nodes.size(), choice);
        !best_rank || rank < *best_rank) {
      best_rank = std::move(rank);
      best = std::move(chosen);
    }
  }
  return best;
}

std::vector<std::string> Allocator::prefer(const PreferredAllocationRequest& request) {
  try {
    const auto backend = wait_for(context_.backend);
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

Allocation Allocator::allocate(const std::vector<std::string>& devices, Stage stage) {
  const auto backend = wait_for(context_.backend);
  const auto snapshot = context_.inventory.snapshot();
  const PlanInputs view{context_.driver, context_.config.node_name, *snapshot,
                        backend->description()};
  const auto record =
      plan_record(own_claim(Mode::device_plugin, devices, view.driver, view.node_name), view);
  require_offered(record, *snapshot);
  auto edits = claims_.edits_for(*backend, record, stage);
  // The kubelet keeps this answer, which comes before a partition exists. A spec is written after.
  const bool on_demand = std::ranges::any_of(record.devices, &HeldDevice::on_demand);
  if (!on_demand && !needs_cdi(edits)) return {std::move(edits)};
  Allocation allocation;
  for (const auto& ids : claims_.cdi_ids(record)) {
    for (const auto& id : ids) {
      if (std::ranges::count(allocation.cdi_ids, id) == 0) {
        allocation.cdi_ids.push_back(id);
      }
    }
  }
  return allocation;
}

std::vector<Record> Allocator::dra_claims() const {
  try {
    auto records = claims_.cached_records();
    std::erase_if(records, [](const Record& record) {
      return record.phase == Phase::released || is_device_plugin_holder(record.claim.uid);
    });
    return records;
  } catch (const Error&) {
    return {};
  }
}

std::optional<std::string> Allocator::start(const std::string& resource,
                                            const std::vector<std::string>& devices,
                                            TimePoint deadline) {
  auto claim = own_claim(Mode::device_plugin, devices, context_.driver, context_.config.node_name);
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
  std::set<std::string> wanted;
  for (const auto& device : claim.devices) wanted.insert(device.device);
  std::vector<ClaimRef> earlier;
  for (const auto& record : claims_.records()) {
    if (!is_device_plugin_holder(record.claim.uid) || !holds_any(record, wanted)) continue;
    // In doubt it is the same pod, whose devices must not be reset.
    const bool other_pod = !record.pods.empty() && !claim.pods.empty() && record.pods != claim.pods;
    if (other_pod || record.claim.uid != claim.ref.uid) earlier.push_back(record.claim);
  }
  claims_.service().unprepare(earlier, deadline);
}

}  // namespace polydra::core
