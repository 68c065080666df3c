// What goes wrong once a pod has a node.
#include "controller/kubectl/why/checks.hpp"
#include "controller/kubectl/why/node_text.hpp"
#include "core/base/replica_names.hpp"

namespace polydra::controller::kubectl::why {
namespace {

struct HeldDevice {
  fleet::Allocation allocation;
  // Each is null if the slices cannot be read, or lack it.
  const Pool* pool = nullptr;
  const Offer* offer = nullptr;

  /// The device, if the allocation names a replica of it.
  [[nodiscard]] std::string name() const {
    return offer != nullptr && offer->described ? offer->device
                                                : core::replica_stem(allocation.device);
  }
};

HeldDevice locate(fleet::Allocation allocation, const std::vector<Pool>& pools) {
  for (const auto& pool : pools) {
    if (pool.driver != allocation.driver || pool.name != allocation.pool) continue;
    for (const auto& offer : pool.offers) {
      if (offer.details.name == allocation.device) return {std::move(allocation), &pool, &offer};
    }
  }
  return {std::move(allocation)};
}

std::vector<HeldDevice> held_devices(const std::vector<ClaimView>& claims, const Facts& facts) {
  const std::vector<Pool> none;
  std::vector<HeldDevice> devices;
  for (const auto& view : claims) {
    if (view.claim == nullptr) continue;
    for (auto& allocation : fleet::allocations_in(*view.claim))
      devices.push_back(locate(std::move(allocation), facts.pools ? *facts.pools : none));
  }
  return devices;
}

/// The constraint that would have kept one request from getting a device twice; empty if none has.
std::string missing_constraint(const std::vector<HeldDevice>& devices) {
  std::set<std::vector<std::string>> seen;
  for (const auto& device : devices) {
    const auto& one = device.allocation;
    if (seen.insert({one.claim.name, one.request, one.driver, device.name()}).second) continue;
    return one.is_share ? fmt::format("distinctAttribute: {}", fleet::shared_device_attribute)
                        : fmt::format("matchAttribute: {}", fleet::replica_attribute);
  }
  return "";
}

std::vector<std::string> node_troubles(const Facts& facts) {
  std::vector<std::string> lines;
  const auto* node = facts.nodes ? entry_of(*facts.nodes, facts.node_name()) : nullptr;
  if (node != nullptr && !node->ready) lines.emplace_back("The node is not Ready.");
  if (!facts.agent_problem.empty())
    lines.push_back(fmt::format("The node's agent is not running: {}.", facts.agent_problem));
  return lines;
}

Finding failed_prepare(const Event& event, const std::vector<ClaimView>& claims,
                       const Facts& facts) {
  Finding finding{"prepare-failed",
                  "The kubelet cannot have the pod's devices prepared.",
                  {"It says: " + citation(event.message)},
                  "Correct what the message names. The kubelet tries again within 90 s, but never "
                  "with other devices; for those, delete the pod."};
  const auto devices = held_devices(claims, facts);
  std::vector<std::string> names;
  for (const auto& device : devices) add_once(names, device.name());
  if (!names.empty())
    finding.details.push_back(fmt::format("Meanwhile the pod holds {}.", some_of(names, 8)));
  std::ranges::move(node_troubles(facts), std::back_inserter(finding.details));
  if (const auto constraint = missing_constraint(devices); !constraint.empty()) {
    finding.fix = fmt::format(
        "One request has got the same shared device twice. Add the constraint {} to the claim, and "
        "create it and the pod again.",
        constraint);
  } else if (devices.size() > 1 && !core::read_pod_devices(facts.pod).extended_claim.empty()) {
    finding.fix +=
        " For a limit the scheduler takes any free devices. If they must form a block, as TPUs "
        "must, use a claim with a constraint, or install the controller.";
  }
  return finding;
}

/// Why each container that waits does so.
std::vector<std::string> waiting_containers(const Json& pod) {
  std::vector<std::string> lines;
  for (const auto* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const auto& status : items_of(member(pod, "status"), list)) {
      const auto& waiting = member(member(status, "state"), "waiting");
      if (!waiting.is_object()) continue;
      const auto message = text_of(waiting, "message");
      lines.push_back(fmt::format("The container {} is in {}{}", text_of(status, "name"),
                                  text_of(waiting, "reason"),
                                  message.empty() ? "." : ": " + citation(message)));
    }
  }
  return lines;
}

/// The kubelet prepares a pod's claims before it makes the sandbox.
bool is_prepared(const Json& pod) {
  return is_condition_true(pod, "PodReadyToStartContainers") ||
         text_of(member(pod, "status"), "phase") == "Running";
}

}  // namespace

Findings failed_start(const std::vector<ClaimView>& claims, const Facts& facts) {
  const auto waiting = waiting_containers(facts.pod);
  const auto describe = fmt::format("'kubectl describe pod -n {} {}' shows its Events.",
                                    facts.name.namespace_name, parse_meta(facts.pod).name);
  if (is_prepared(facts.pod)) {
    if (waiting.empty()) return {};
    return {{"container",
             claims.empty() ? "A container does not run."
                            : "The pod's devices are prepared, but a container does not run.",
             waiting, describe}};
  }
  for (const auto& view : claims) {
    if (view.claim == nullptr || view.allocation().is_object()) continue;
    return {{"not-allocated",
             fmt::format("The pod has a node, but its ResourceClaim {} has no devices. Only the "
                         "scheduler allocates them, and a pod with nodeName goes past it.",
                         view.entry.claim_name),
             {},
             "Create the pod again, with a nodeSelector on kubernetes.io/hostname in place of "
             "nodeName."}};
  }
  if (const auto* event = latest(facts.events, "FailedPrepareDynamicResources")) {
    // The kubelet has got further since, if it then failed at the sandbox.
    const auto* later = latest(facts.events, "FailedCreatePodSandBox");
    if (later == nullptr || later->time <= event->time)
      return {failed_prepare(*event, claims, facts)};
  }
  auto details = node_troubles(facts);
  const bool is_troubled = !details.empty();
  details.insert(details.end(), waiting.begin(), waiting.end());
  for (const auto* reason : {"FailedMount", "FailedCreatePodSandBox"}) {
    if (const auto* event = latest(facts.events, reason))
      details.push_back(fmt::format("The Event {} says: {}", reason, citation(event->message)));
  }
  return {{is_troubled ? "node" : "not-devices",
           "The pod has a node and is not running yet. No failure to prepare a device is known.",
           std::move(details), describe}};
}

Findings faulty_devices(const std::vector<ClaimView>& claims, const Facts& facts) {
  std::vector<std::string> lines;
  bool unhealthy = false;
  for (const auto& device : held_devices(claims, facts)) {
    const auto* state =
        device.pool != nullptr ? entry_of(device.pool->states, device.name()) : nullptr;
    if (state == nullptr || (state->health == "healthy" && !state->cordon)) continue;
    unhealthy |= state->health != "healthy";
    for (const auto& text : state_texts(*device.pool, *state)) add_once(lines, text + ".");
  }
  // A tenant sees no slices, but the agent also writes a device's health into its claim.
  for (const auto& view : claims) {
    if (facts.pools || view.claim == nullptr) continue;
    for (const auto& device : items_of(member(*view.claim, "status"), "devices")) {
      const auto& conditions = items_of(device, "conditions");
      const auto fault = std::ranges::find_if(conditions, [](const Json& one) {
        return text_of(one, "type") == "Healthy" && text_of(one, "status") != "True";
      });
      if (fault == conditions.end()) continue;
      unhealthy = true;
      add_once(lines, fmt::format("{}: {}", text_of(device, "device"),
                                  citation(text_of(*fault, "message"))));
    }
  }
  if (lines.empty()) return {};
  return {{unhealthy ? "unhealthy" : "cordoned",
           fmt::format("The pod has a device that is {}.", unhealthy ? "not healthy" : "cordoned"),
           std::move(lines),
           "To get other devices, delete the pod, and any other that uses the same claim.", false}};
}

}  // namespace polydra::controller::kubectl::why
