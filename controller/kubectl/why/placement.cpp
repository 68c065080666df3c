// Sums up, over all nodes, why a pod's devices are not to be had.
#include "controller/kubectl/why/checks.hpp"
#include "controller/kubectl/why/hosts.hpp"
#include "controller/kubectl/why/node_text.hpp"

namespace polydra::controller::kubectl::why {
namespace {

constexpr std::size_t example_nodes = 3;

using Group = std::vector<const Host*>;

std::string names_of(const Group& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const auto* host : hosts) names.push_back(host->name);
  return some_of(names);
}

/// "node-1", or "12 nodes"
std::string place_of(const Group& hosts) {
  return hosts.size() == 1 ? hosts[0]->name : counted(hosts.size(), "node");
}

/// Describes the first few nodes, and points to a holder there that cannot use its devices.
Finding with_examples(Finding finding, const Group& hosts, const Facts& facts) {
  std::vector<ObjectName> unstarted;
  for (std::size_t i = 0; i < std::min(hosts.size(), example_nodes); ++i) {
    auto text = node_text(hosts[i]->name, hosts[i]->fit, facts);
    finding.details.push_back(text.line + ".");
    std::ranges::move(text.unstarted, std::back_inserter(unstarted));
  }
  if (hosts.size() > example_nodes)
    finding.details.push_back(
        fmt::format("And {}.", counted(hosts.size() - example_nodes, "more node")));
  if (!unstarted.empty()) {
    finding.fix += fmt::format(
        " A holder that cannot start keeps its devices until it is deleted; see 'kubectl polydra "
        "why -n {} {}'.",
        unstarted[0].namespace_name, unstarted[0].name);
  }
  return finding;
}

std::string constraints_text(const Demand& demand) {
  std::vector<std::string> texts;
  for (const auto& constraint : demand.constraints) add_once(texts, constraint_text(constraint));
  return some_of(texts);
}

Outage outage_on(const Host& host) {
  if (host.fit.fit != Fit::out_of_service) return Outage::none;
  return host.fit.blamed ? host.fit.blamed->outage : Outage::unhealthy;
}

std::string taint_fix(const Candidate& blamed) {
  for (const auto& taint : blamed.offer->taints) {
    if (!repels(taint, blamed.ask->tolerations) ||
        outage_of(*blamed.pool, taint) != Outage::tainted)
      continue;
    return fmt::format(
        "{}, or tolerate {} in the claim's request. A pod's own tolerations do not count.",
        taint.rule.empty()
            ? "Wait until the driver removes the taint"
            : "Delete the DeviceTaintRule " + taint.rule + " when it has served its purpose",
        taint.key);
  }
  return "";
}

Finding outage_finding(const Group& hosts) {
  const auto& host = *hosts.front();
  const auto summary = [&](std::string_view state) {
    return fmt::format("On {}, devices that the pod needs are {}.", place_of(hosts), state);
  };
  const auto repair_fix = fmt::format(
      "Repair them, or wait until others are free. 'kubectl polydra devices --node {}' shows them.",
      host.name);
  // A device plugin reports a cordoned device as unhealthy.
  if (!host.fit.blamed) return {"unhealthy", summary("unhealthy or cordoned"), {}, repair_fix};
  const auto& blamed = *host.fit.blamed;
  if (blamed.outage == Outage::tainted)
    return {"tainted", summary("tainted"), {}, taint_fix(blamed)};
  if (blamed.outage == Outage::excluded) {
    return {"excluded",
            summary("excluded"),
            {},
            "Remove them from their backend's setting exclude, or ask for fewer devices."};
  }
  if (blamed.outage != Outage::cordoned)
    return {"unhealthy", summary("not healthy"), {}, repair_fix};
  const auto* state = entry_of(blamed.pool->states, blamed.offer->device);
  return {"cordoned",
          summary("cordoned"),
          {},
          fmt::format(
              "When the maintenance is over, run 'kubectl polydra uncordon {} {}'. Until "
              "then the pod waits for other devices.",
              host.name,
              state != nullptr && state->cordon ? state->cordon->device : blamed.offer->device)};
}

/// Whether the nodes have enough free devices between them. `free` is how many they have.
bool is_spread(const Group& hosts, std::size_t& free) {
  const auto& first = hosts.front()->fit;
  for (const auto* host : hosts) {
    if (host->fit.request == first.request) free += host->fit.free;
  }
  return first.needed > first.free && free >= first.needed;
}

Finding exhausted_finding(const Group& hosts) {
  if (std::size_t free = 0; is_spread(hosts, free)) {
    return {"fragmented",
            fmt::format("{} are free, but the pod needs {} on one node, and the most on one is {}.",
                        counted(free, "matching device"), hosts[0]->fit.needed, hosts[0]->fit.free),
            {},
            "Move or end some of the holders to make room on one node, or split the work among "
            "pods with fewer devices."};
  }
  return {"exhausted",
          fmt::format("On {}, others hold the devices that the pod needs.", place_of(hosts)),
          {},
          "Wait for the holders to end, delete some of them, or add a node."};
}

Finding group_finding(const Group& hosts, const Demand& demand) {
  const auto& fit = hosts.front()->fit;
  const auto place = place_of(hosts);
  switch (fit.fit) {
    case Fit::scattered:
      return {"fragmented",
              fmt::format("On {}, enough devices are free, but not with {} on each.", place,
                          constraints_text(demand)),
              {},
              "Wait for the holders to end, or move some of them so that a whole set is free."};
    case Fit::overlapped:
      return {"fragmented",
              fmt::format("On {}, the matching devices overlap others that are in use, and too few "
                          "of their shared counters are left.",
                          place),
              {},
              "Wait for the holders of the overlapping devices to end, move them, or ask for a "
              "smaller partition."};
    case Fit::exhausted:
      return exhausted_finding(hosts);
    case Fit::out_of_service:
      return outage_finding(hosts);
    case Fit::hidden:
      return {"leftover-resource",
              fmt::format("On {}, a device plugin has left {} on the Node, where it hides the "
                          "DeviceClass that serves the limit.",
                          place, fit.resource),
              {},
              "Remove the resource from the Node's status.capacity and status.allocatable."};
    case Fit::no_set:
      return {
          "no-set",
          fmt::format("On {}, even if all devices were free, no set would {}.", place,
                      demand.constraints.empty() ? "be free of overlaps"
                                                 : "have " + constraints_text(demand) + " on each"),
          {},
          "Ask for fewer devices, or change the claim's constraints or selectors."};
    case Fit::too_many:
      return {"no-set",
              fmt::format(
                  "On {}, the claim would have more than the {} devices that Kubernetes allows.",
                  place, most_devices_in_a_claim),
              {},
              "Ask for fewer devices, or split them among claims."};
    case Fit::too_few:
      return {"too-few",
              fmt::format("The pod needs {} on one node, and {} too few that match.",
                          counted(fit.needed, "device"),
                          place + (hosts.size() == 1 ? " has" : " have")),
              {},
              "Ask for fewer devices, split the work among pods, or add a larger node."};
    case Fit::undecided:
    case Fit::fits:
    case Fit::no_match:
      break;
  }
  return {"unknown",
          fmt::format("On {}, there are too many sets of devices to try them all.", place),
          {},
          "The scheduler may time out for the same reason. Narrow the requests with selectors."};
}

/// A finding for each way in which the nodes fall short, the one of most nodes first.
Findings shortfalls(const Group& hosts, const Demand& demand, const Facts& facts) {
  // Nodes that could never take the pod matter only if there are no others.
  const bool some_could =
      std::ranges::any_of(hosts, [](const Host* host) { return host->fit.fit <= Fit::hidden; });
  std::map<std::pair<Fit, Outage>, Group> by_cause;
  for (const auto* host : hosts) {
    if (host->fit.fit <= (some_could ? Fit::hidden : Fit::too_few))
      by_cause[{host->fit.fit, outage_on(*host)}].push_back(host);
  }
  std::vector<Group> groups;
  for (auto& [cause, group] : by_cause) {
    std::ranges::stable_sort(group, std::greater(),
                             [](const Host* host) { return host->fit.free; });
    groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, std::greater(), [](const Group& group) { return group.size(); });
  Findings findings;
  for (const auto& group : groups)
    findings.push_back(with_examples(group_finding(group, demand), group, facts));
  return findings;
}

Finding bar_finding(const Group& hosts, bool are_free) {
  const auto& host = *hosts.front();
  const auto devices = are_free ? "The devices are free" : "There are matching devices";
  Finding finding{"node", "", {}, ""};
  if (hosts.size() > 1) finding.details.push_back(names_of(hosts) + ".");
  const auto say = [&](std::string_view obstacle, std::string fix) {
    finding.summary = fmt::format("{} on {}, but {}.", devices, place_of(hosts), obstacle);
    finding.fix = std::move(fix);
    return finding;
  };
  const auto* subject = hosts.size() == 1 ? "the node is" : "the nodes are";
  if (host.bar == Bar::cordoned) {
    return say(fmt::format("{} cordoned", subject),
               fmt::format("When the maintenance is over, run 'kubectl uncordon {}'.", host.name));
  }
  if (host.bar == Bar::not_ready) {
    return say(fmt::format("{} not Ready", subject),
               fmt::format("'kubectl describe node {}' says why.", host.name));
  }
  if (host.bar == Bar::tainted) {
    return say("the pod does not tolerate the node's taint " + host.taint,
               "If the pod is meant to run there, add a toleration to its spec.");
  }
  return say("the pod's nodeSelector or node affinity rules that out",
             "If the pod is meant to run there, change those or the node's labels.");
}

/// The nodes that the pod may not use: those with the devices free, or if `any`, with them at all.
Findings barred(const std::vector<Host>& hosts, bool any) {
  const auto is_free = [](const Host& host) {
    return host.bar != Bar::none && host.fit.fit == Fit::fits;
  };
  const bool some_free = std::ranges::any_of(hosts, is_free);
  std::map<std::pair<Bar, std::string>, Group> by_bar;
  for (const auto& host : hosts) {
    if (some_free ? is_free(host) : any && host.bar != Bar::none && host.fit.fit <= Fit::hidden)
      by_bar[{host.bar, host.bar == Bar::tainted ? host.taint : ""}].push_back(&host);
  }
  Findings findings;
  constexpr std::size_t most_findings = 5;
  for (const auto& entry : by_bar) {
    if (findings.size() < most_findings) findings.push_back(bar_finding(entry.second, some_free));
  }
  return findings;
}

Finding pinned(const Demand& demand, bool has_node) {
  Finding finding{
      "allocated-elsewhere",
      has_node ? "A claim of the pod has its devices already, so the pod can run only "
                 "where those are, and it does not fit there."
               : "No node reaches all the devices that the pod's claims have already.",
      {},
      "A claim keeps its devices until its last pod has ended. To give each pod devices "
      "of its own, use a ResourceClaimTemplate."};
  for (const auto& pin : demand.pins) {
    std::vector<std::string> devices;
    for (const auto& one : pin.devices) add_once(devices, one.device + " of " + one.pool);
    const auto pods = pin.devices.empty() ? std::vector<std::string>() : pin.devices[0].pods;
    finding.details.push_back(fmt::format("The ResourceClaim {} has {}{}.", pin.claim,
                                          some_of(devices),
                                          pods.empty() ? "" : ", for " + some_of(pods)));
  }
  return finding;
}

/// The bugs that can keep the scheduler from a node on which the devices fit.
std::vector<std::string> scheduler_bugs(const Host& host, const Demand& demand, int release) {
  const bool must_match = !std::ranges::all_of(demand.constraints, &Constraint::distinct);
  std::vector<std::string> lines;
  const auto add = [&](bool applies, std::string line) {
    if (applies) add_once(lines, std::move(line));
  };
  for (const auto& candidate : host.fit.candidates) {
    const bool has_counters = !candidate.offer->counters.empty();
    add(has_counters && candidate.ask->admin && !candidate.pool->counters_used.empty(),
        "It never gives admin access to a busy device that has shared counters (Kubernetes issue "
        "140729). Monitor through the agent's metrics instead.");
    add(has_counters && must_match && release <= 36,
        "Before 1.36.3, it can miss devices that have shared counters and must meet a "
        "matchAttribute (Kubernetes issue 140436). Use a selector instead.");
    add(candidate.held && candidate.offer->details.shareable && release == 34,
        "In 1.34, it can stop at a shared device that is full, and not try the next (Kubernetes "
        "issue 133705). Select a free device, or turn off DRAConsumableCapacity.");
  }
  return lines;
}

/// What was taken for granted, so that the devices may not fit after all.
std::vector<std::string> assumptions(const Demand& demand, const Group& fitting,
                                     const Facts& facts) {
  std::vector<std::string> lines;
  const bool by_plugin = !fitting.front()->fit.resource.empty();
  if (by_plugin ? !facts.limit_users : !facts.knows_all_claims && !demand.requests.empty())
    lines.emplace_back("Pods that you may not see may hold them, which is the most common cause.");
  if (!facts.nodes) lines.emplace_back("The nodes may be cordoned, tainted or not selected.");
  if (demand.is_partial) lines.emplace_back("A claim that you may not read may ask for more.");
  for (const auto& request : demand.requests) {
    for (const auto& ask : request.alternatives) {
      for (const auto& selector : ask.selectors) {
        if (!selector.problem().empty())
          add_once(lines, fmt::format("A selector was taken to match, since this command {}.",
                                      selector.problem()));
      }
    }
  }
  return lines;
}

std::string administrator_fix(const Facts& facts) {
  return fmt::format(
      "Ask someone who may list ResourceSlices, DeviceClasses, Nodes and all ResourceClaims to run "
      "'kubectl polydra why -n {} {}'.",
      facts.name.namespace_name, parse_meta(facts.pod).name);
}

Finding fitting_finding(const Group& fitting, const Demand& demand, const Facts& facts) {
  auto details = assumptions(demand, fitting, facts);
  if (!details.empty()) {
    const bool sees_all = facts.nodes && facts.knows_all_claims && !demand.is_partial &&
                          fitting.front()->fit.resource.empty();
    return {"unknown",
            fmt::format("As far as can be seen, the devices fit on {}.", names_of(fitting)),
            std::move(details),
            sees_all ? "Compare the selector with 'kubectl get resourceslices -o yaml'."
                     : administrator_fix(facts)};
  }
  auto bugs = scheduler_bugs(*fitting.front(), demand, facts.release);
  if (!bugs.empty() &&
      text_of(condition_of(facts.pod, "PodScheduled"), "reason") == "Unschedulable") {
    return {"scheduler-bug",
            fmt::format(
                "The devices are free on {}, but a bug may keep the scheduler from finding them.",
                names_of(fitting)),
            std::move(bugs),
            "If the scheduler says that it cannot allocate all claims, work around the bug. If it "
            "names something else, such as CPU, devices are not the cause."};
  }
  return {"not-devices",
          fmt::format("Devices are not the cause: what the pod needs is {} on {}.",
                      demand.requests.empty() && demand.limits.empty() ? "allocated" : "free",
                      names_of(fitting)),
          {},
          "See what the scheduler says, such as a lack of CPU or memory. If devices have just "
          "become free, it has yet to try again."};
}

std::vector<std::string> own_holdings(const Facts& facts) {
  std::map<std::string, std::pair<std::size_t, std::vector<std::string>>> by_driver;
  for (const auto& allocation : facts.own_allocations) {
    if (allocation.admin) continue;
    auto& [count, holders] = by_driver[allocation.driver];
    ++count;
    if (allocation.pods.empty()) add_once(holders, "the claim " + allocation.claim.name);
    for (const auto& pod : allocation.pods) add_once(holders, pod);
  }
  std::vector<std::string> lines;
  lines.reserve(by_driver.size());
  for (const auto& [driver, held] : by_driver) {
    lines.push_back(fmt::format("This namespace holds {} of {}, through {}.",
                                counted(held.first, "device"), driver, some_of(held.second, 5)));
  }
  return lines;
}

Finding unseen_cluster(const Demand& demand, const Facts& facts) {
  Finding finding{
      "unknown",
      "Nothing that you may see in the namespace holds the pod back. Its devices may be "
      "held, out of service or absent, but you may not see the cluster's.",
      own_holdings(facts), administrator_fix(facts)};
  std::vector<std::string> usual;
  for (const auto& [backend, classes] : built_in_classes()) {
    for (const auto& one : classes) usual.push_back(one.name);
  }
  for (const auto& request : demand.requests) {
    for (const auto& ask : request.alternatives) {
      if (facts.classes || built_in_class(ask.class_name) != nullptr) continue;
      add_once(
          finding.details,
          fmt::format("Check that the DeviceClass {} exists. It is not one of Polydra's own, of "
                      "which the nearest is {}.",
                      ask.class_name, core::nearest(ask.class_name, usual)));
    }
  }
  if (!demand.limits.empty()) {
    finding.details.emplace_back(
        "A limit is served only by a device plugin, or by a DeviceClass where the feature gate "
        "DRAExtendedResource is on.");
  }
  if (!demand.pins.empty())
    std::ranges::move(pinned(demand, true).details, std::back_inserter(finding.details));
  return finding;
}

bool can_be_judged(const Demand& demand, const Facts& facts) {
  const bool sees_devices = facts.pools && facts.classes;
  const auto is_known = [&](const auto& limit) {
    return is_from_plugins(limit.first, facts) ||
           (sees_devices && !class_serving(limit.first, facts).empty());
  };
  const bool asks_by_claim =
      std::ranges::any_of(demand.requests, [](const Request& one) { return one.resource.empty(); });
  return (facts.nodes || sees_devices) && (sees_devices || !asks_by_claim) &&
         std::ranges::all_of(demand.limits, is_known);
}

Findings unmatched(const std::vector<Host>& hosts, const Demand& demand, const Facts& facts) {
  std::vector<const Request*> requests;
  for (const auto& request : demand.requests) {
    if (!is_from_plugins(request.resource, facts)) requests.push_back(&request);
  }
  std::vector<const Pool*> eligible;
  for (const auto& host : hosts) {
    if (host.bar == Bar::none)
      eligible.insert(eligible.end(), host.pools.begin(), host.pools.end());
  }
  auto findings = unmatched_requests(requests, eligible, facts);
  return findings.empty() ? unknown_constraints(demand, facts) : findings;
}

Finding apart(const std::vector<Host>& hosts) {
  return {"no-match",
          hosts.empty() ? "The cluster has no node."
                        : "Some device matches each request, but no node that the pod may use has "
                          "devices for all of them.",
          {},
          "Split the requests among pods, or add a node that has all of those devices."};
}

}  // namespace

Findings placement(const Demand& demand, const Facts& facts) {
  if (!can_be_judged(demand, facts)) return {unseen_cluster(demand, facts)};
  auto hosts = hosts_for(demand, facts);
  if (auto findings = unmatched(hosts, demand, facts); !findings.empty()) return findings;
  fleet::SelectorMemo memo;
  Group open;
  Group fitting;
  for (auto& host : hosts) {
    host.fit = fit_on_host(host, demand, facts, memo);
    if (host.bar != Bar::none) continue;
    (host.fit.fit == Fit::fits ? fitting : open).push_back(&host);
  }
  if (!fitting.empty()) return {fitting_finding(fitting, demand, facts)};

  Findings findings;
  if (!demand.pins.empty()) findings.push_back(pinned(demand, !hosts.empty()));
  append(findings, shortfalls(open, demand, facts));
  append(findings, barred(hosts, std::ranges::none_of(open, [](const Host* host) {
                            return host->fit.fit <= Fit::hidden;
                          })));
  if (findings.empty()) {
    // The pod may not use the only nodes with such devices, and would not fit on them either.
    Group all;
    for (const auto& host : hosts) all.push_back(&host);
    findings = shortfalls(all, demand, facts);
  }
  if (findings.empty()) findings.push_back(apart(hosts));
  return findings;
}

}  // namespace polydra::controller::kubectl::why
