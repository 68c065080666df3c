#include "controller/kubectl/fleet/devices.hpp"

#include "controller/kubectl/fleet/phrases.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

/// Those of one node, by driver and name.
using NodeDevices = std::map<std::pair<std::string, std::string>, Device>;

void read_own_taint(Device& device, const Taint& taint) {
  const auto word = core::between(taint.key, device.driver + "/", "").value_or("");
  if (word == "unhealthy" || word == "degraded" || word == "unknown") {
    device.health = word;
    device.since = taint.added.value_or(0);
    device.reason = taint.value;
  }
  device.excluded |= word == "excluded";
}

/// For a device that neither the annotation nor the agent has told of.
Device device_from_taints(const Pool& pool, const Offer& offer) {
  Device device{{offer.device}, pool.node, pool.driver, Source::taints};
  for (const auto& taint : offer.taints) {
    if (taint.rule.empty()) read_own_taint(device, taint);
  }
  if (!offer.listed) {
    device.health = "unknown";
    device.reason = "a claim holds it, but no ResourceSlice lists it";
  }
  return device;
}

std::vector<Holder> holders_of(const Offer& offer) {
  std::vector<Holder> holders;
  for (const auto& allocation : offer.allocations) {
    Holder holder{allocation.claim.namespace_name, "", allocation.claim.name, "", allocation.admin};
    if (allocation.pods.empty()) holders.push_back(holder);
    for (const auto& pod : allocation.pods) {
      holder.pod = pod;
      holders.push_back(holder);
    }
  }
  return holders;
}

/// A holder of a partition or a tray also holds the chips that it overlaps.
void add_holder(NodeDevices& devices, Device& device, Holder holder) {
  add_once(device.holders, holder);
  holder.via = device.name;
  for (const auto& name : device.chips) {
    if (const auto chip = devices.find({device.driver, name}); chip != devices.end())
      add_once(chip->second.holders, holder);
  }
}

void add_pool(NodeDevices& devices, const Pool& pool) {
  for (const auto& [name, state] : pool.states)
    devices[{pool.driver, name}] = {state, pool.node, pool.driver};
  for (const auto& offer : pool.offers) {
    const auto [entry, is_new] = devices.try_emplace({pool.driver, offer.device});
    auto& device = entry->second;
    if (is_new) device = device_from_taints(pool, offer);
    for (const auto& taint : offer.taints) add_once(device.taints, taint);
    for (auto& holder : holders_of(offer)) add_holder(devices, device, std::move(holder));
  }
}

void add_answer(NodeDevices& devices, const Survey& survey, const std::string& node,
                const std::vector<const Pool*>& pools) {
  const auto* answer = entry_of(survey.answers, node);
  if (answer == nullptr) return;
  for (auto device : answer->devices) {
    device.node = node;
    // Claims also know of a holder that the agent has not prepared.
    if (survey.knows_all_claims && std::ranges::count(pools, device.driver, &Pool::driver) > 0)
      device.holders.clear();
    auto key = std::pair(device.driver, device.name);
    devices[std::move(key)] = std::move(device);
  }
}

Device counted_device(const Survey& survey, const FleetNode& node, const std::string& resource) {
  const auto total = node.capacity.at(resource);
  const auto* usable = entry_of(node.allocatable, resource);
  const auto healthy = usable != nullptr ? *usable : 0;
  Device device{{resource}, node.meta.name, built_in_driver_of(resource), Source::node};
  if (total == 0) {
    device.health = "unknown";
    device.reason = "the Node counts none, so its device plugin may be gone";
  } else {
    if (healthy < total) device.health = "unhealthy";
    device.reason = fmt::format("the Node counts {} of {} as usable", healthy, total);
  }
  if (const auto* users = entry_of(survey.limit_users, node.meta.name)) {
    for (const auto& user : *users) {
      if (user.limits.contains(resource))
        device.holders.push_back({user.pod.namespace_name, user.pod.name});
    }
  }
  return device;
}

bool shows(const Device& device, const core::MaintenanceRequest& request) {
  const bool has_own_cordon = device.cordon && device.cordon->device == device.name;
  if (request.action == core::MaintenanceAction::cordon) return has_own_cordon;
  // No state shows a reset. Its sender removes the request when it has the answer.
  return request.action == core::MaintenanceAction::uncordon && !has_own_cordon;
}

/// What is said once for all nodes, each with the nodes that it is about.
struct Caveats {
  std::vector<std::string> not_ready{};
  std::vector<std::string> agent_down{};
  std::vector<std::string> unseen{};
  std::vector<std::string> only_taints{};
  std::vector<std::string> unanswered{};
  std::vector<std::string> unpublished{};
  std::vector<std::string> requests{};
  std::vector<std::string> unreadable_requests{};
};

void add_requests(NodeDevices& devices, const FleetNode& node, Caveats& caveats) {
  const auto [requests, problems] = core::maintenance_requests(node.meta.annotations);
  for (const auto& problem : problems)
    caveats.unreadable_requests.push_back(node.meta.name + ": " + problem);
  for (const auto& request : requests) {
    const auto named = std::ranges::find_if(devices, [&](const auto& entry) {
      const auto& [driver, name] = entry.first;
      return request.device == name || request.device == driver + "/" + name;
    });
    if (named != devices.end() && shows(named->second, request)) continue;
    if (named != devices.end()) named->second.requests.push_back(request);
    caveats.requests.push_back(
        fmt::format("{} of {} ({})", request.device, node.meta.name, request_text(request)));
  }
}

std::string staleness(const Survey& survey, const std::string& name, Caveats& caveats) {
  if (const auto* node = entry_of(survey.nodes, name); node != nullptr && !node->ready) {
    caveats.not_ready.push_back(name);
    return "the node is not Ready";
  }
  if (const auto* agent = entry_of(survey.agents, name);
      agent != nullptr && !agent->problem.empty()) {
    caveats.agent_down.push_back(fmt::format("{} ({})", name, agent->problem));
    return "the agent is not running";
  }
  return "";
}

/// The kubelet deletes the slices of an agent that is down, so a node without any may have devices.
void add_unseen_nodes(const Survey& survey, const std::set<std::string>& listed, Caveats& caveats) {
  for (const auto& [name, agent] : survey.agents) {
    if (listed.contains(name)) continue;
    if (const auto* node = entry_of(survey.nodes, name); node != nullptr && !node->ready) {
      caveats.unseen.push_back(name + " (the node is not Ready)");
    } else if (!agent.problem.empty()) {
      caveats.unseen.push_back(fmt::format("{} ({})", name, agent.problem));
    }
  }
}

NodeDevices devices_of_node(const Survey& survey, const std::string& name,
                            const std::vector<const Pool*>& pools, bool is_counted,
                            Caveats& caveats) {
  NodeDevices devices;
  add_answer(devices, survey, name, pools);
  const auto* agent = entry_of(survey.agents, name);
  const auto* answer = entry_of(survey.answers, name);
  if (pools.empty() && !devices.empty() && agent != nullptr && agent->mode == "dra")
    caveats.unpublished.push_back(name);
  if (answer != nullptr && !answer->problem.empty())
    caveats.unanswered.push_back(fmt::format("{} ({})", name, answer->problem));
  for (const auto* pool : pools) add_pool(devices, *pool);
  if ((answer == nullptr || !answer->problem.empty()) &&
      std::ranges::any_of(pools, [](const Pool* pool) { return pool->states.empty(); }))
    caveats.only_taints.push_back(name);
  const auto* node = entry_of(survey.nodes, name);
  if (node == nullptr) return devices;
  for (const auto& [resource, count] : is_counted ? node->capacity : Counts()) {
    if (is_accelerator(resource)) devices[{"", resource}] = counted_device(survey, *node, resource);
  }
  add_requests(devices, *node, caveats);
  return devices;
}

std::vector<std::string> notes_on(const Caveats& caveats, const std::vector<std::string>& counted) {
  std::vector<std::string> notes;
  const auto add = [&](const std::vector<std::string>& subjects, std::string_view text) {
    if (!subjects.empty()) notes.push_back(fmt::format("{}: {}", text, some_of(subjects)));
  };
  add(caveats.unseen, "the devices are missing from the list where the agent is down");
  add(caveats.not_ready, "states may be stale where the node is not Ready");
  add(caveats.agent_down, "states may be stale where the agent's pod is not running");
  add(caveats.unanswered, "some agents could not be asked");
  add(caveats.only_taints,
      "only taints are shown, without reasons or withheld devices, where the agent is older and "
      "cannot be asked");
  add(counted,
      "only the Node's counts are shown where a device plugin cannot be asked; run 'polydra "
      "devices' on the node itself");
  add(caveats.unpublished, "the agent has devices, but no ResourceSlice of it was seen");
  add(caveats.requests, "the states do not show these requests on the Nodes");
  add(caveats.unreadable_requests, "some requests cannot be read");
  return notes;
}

}  // namespace

std::string request_text(const core::MaintenanceRequest& request) {
  return fmt::format("{} requested by {} at {}", core::to_string(request.action),
                     request.by.empty() ? "an unknown user" : request.by,
                     core::format_timestamp(request.time));
}

DeviceList list_devices(const Survey& survey) {
  std::map<std::string, std::vector<const Pool*>, decltype(&is_named_before)> by_node(
      &is_named_before);
  std::size_t expected = 0;
  for (const auto& pool : survey.pools) {
    by_node[pool.node].push_back(&pool);
    expected += pool.offers.size();
  }
  for (const auto& answer : survey.answers) by_node.try_emplace(answer.first);
  const auto counted = counted_nodes(survey);
  for (const auto& name : counted) by_node.try_emplace(name);

  DeviceList list;
  list.devices.reserve(expected);
  Caveats caveats;
  std::set<std::string> listed;
  for (const auto& [name, pools] : by_node) {
    auto devices =
        devices_of_node(survey, name, pools, std::ranges::binary_search(counted, name), caveats);
    if (devices.empty()) continue;
    listed.insert(name);
    const auto stale = staleness(survey, name, caveats);
    std::vector<Device*> ordered;
    for (auto& entry : devices) ordered.push_back(&entry.second);
    std::ranges::sort(ordered, [](const Device* a, const Device* b) {
      return a->driver != b->driver ? a->driver < b->driver : is_named_before(a->name, b->name);
    });
    for (auto* device : ordered) list.devices.emplace_back(std::move(*device)).stale = stale;
  }
  add_unseen_nodes(survey, listed, caveats);
  list.notes = notes_on(caveats, counted);
  return list;
}

}  // namespace polydra::controller::kubectl::fleet
