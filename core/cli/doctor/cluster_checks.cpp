// Checks the control plane: RBAC permissions, feature gates, DeviceClasses and scheduler bugs.
#include "core/base/text.hpp"
#include "core/cli/doctor/checks.hpp"

namespace polydra::core {
namespace {

using Contact = ClusterView::Contact;

Finding no_contact(const NodeFacts& facts) {
  const auto& cluster = facts.cluster;
  const bool optional = facts.config.mode == Mode::device_plugin;
  if (cluster.contact == Contact::not_needed) return skipped("standalone mode uses no API server");
  if (cluster.contact == Contact::unreadable_credentials) return not_checked(cluster.failure);
  if (cluster.contact == Contact::no_credentials && facts.config.kubernetes.kubeconfigs.empty()) {
    if (optional)
      return skipped("there are no credentials, and device-plugin mode does not need any");
    if (facts.node.agent == AgentState::answering) {
      return not_checked("the agent has credentials that doctor was not given; pass --kubeconfig");
    }
  }
  auto finding =
      failure(cluster.failure,
              cluster.contact == Contact::no_credentials
                  ? "Set kubernetes.kubeconfig to a valid file. The kubelet's own is enough."
                  : "Check that this node reaches " + cluster.server +
                        ", and that the credentials are current.");
  if (optional) finding.outcome = Outcome::warning;
  return finding;
}

bool any_device(const NodeFacts& facts, bool Device::*property) {
  return std::ranges::any_of(facts.node.report.devices, [&](const auto& one) {
    return !one.excluded && one.device.*property;
  });
}

constexpr KubernetesVersion first_with_extended_resources{1, 34, 0};
constexpr KubernetesVersion first_to_ignore_empty_resources{1, 35, 0};
constexpr KubernetesVersion first_with_extended_resources_on{1, 36, 0};

/// The extended resource names by which pods would request this node's devices.
std::set<std::string> limit_names(const NodeFacts& facts) {
  std::set<std::string> names;
  for (const auto& one : facts.node.report.devices) {
    const auto description = facts.descriptions.find(one.backend);
    if (one.excluded || one.device.secondary || description == facts.descriptions.end()) continue;
    names.insert(description->second.resource_name);
  }
  names.erase("");
  return names;
}

Finding no_device_class(const std::string& name, const KubernetesVersion& version,
                        bool gate_is_on) {
  const auto pending = fmt::format("a pod with the limit {} stays Pending", name);
  if (version < first_with_extended_resources) {
    return warning(fmt::format("{}: Kubernetes {} cannot serve a limit through DRA", pending,
                               version_text(version)),
                   "Ask through a ResourceClaim, set mode = \"device-plugin\", or upgrade to "
                   "Kubernetes 1.36.");
  }
  const auto summary = fmt::format("{}: no DeviceClass has that extendedResourceName", pending);
  if (gate_is_on) {
    return warning(summary,
                   "Set spec.extendedResourceName in the DeviceClass, as the chart does with "
                   "deviceClasses.extendedResources. Pods with a ResourceClaim are not affected.");
  }
  return warning(
      summary + ", a field that the API server drops without the feature gate DRAExtendedResource",
      "Turn on that gate in the API server, the scheduler, the controller manager and the kubelet, "
      "and then apply the DeviceClass again. Pods with a ResourceClaim are not affected.");
}

Finding stale_node_resource(const std::string& name, const std::string& node) {
  const auto pointer = name.substr(0, name.find('/')) + "~1" + name.substr(name.find('/') + 1);
  return warning(
      fmt::format("a pod with the limit {0} cannot be scheduled here: a device plugin has left "
                  "{0}: 0 on the Node, which hides the DeviceClass from Kubernetes 1.34",
                  name),
      fmt::format(R"(Run: kubectl patch node {0} --subresource=status --type=json -p )"
                  R"('[{{"op":"remove","path":"/status/capacity/{1}"}},)"
                  R"({{"op":"remove","path":"/status/allocatable/{1}"}}]'. )"
                  "The kubelet may put it back until 5 minutes after the plugin has gone.",
                  node, pointer));
}

}  // namespace

Findings check_api(const NodeFacts& facts) {
  const auto& cluster = facts.cluster;
  if (cluster.contact != Contact::answered) return {no_contact(facts)};
  const auto user = cluster.user.empty() ? "the agent" : cluster.user;
  auto fatal = cluster.failed_requests;
  std::vector<std::string> degrading;
  for (const auto& [verb, resource, feature] : cluster.denied) {
    const auto text = fmt::format("{} may not {} {}", user, verb, resource);
    if (feature.empty()) fatal.push_back(text);
    if (!feature.empty()) degrading.push_back(text + ", which disables " + feature);
  }
  Findings findings;
  add_all(
      findings, facts.config.mode == Mode::dra ? Outcome::failed : Outcome::warning, fatal,
      fmt::format("Grant these permissions to {} in a ClusterRole, as the chart does. node_name "
                  "must be this Node's name, and the one that the credentials are for.",
                  user));
  add_all(
      findings, Outcome::warning, degrading,
      "Pods still get their devices. Grant these permissions in a ClusterRole, as the chart does. "
      "To turn off updates of claims' status, set kubernetes.claim_status = false.");
  if (!cluster.review_failure.empty()) findings.push_back(not_checked(cluster.review_failure));
  return or_else(findings, ok(fmt::format("{} grants {} every permission that is needed",
                                          cluster.server, user)));
}

Findings check_feature_gates(const NodeFacts& facts) {
  if (facts.config.mode != Mode::dra) return {skipped("only DRA mode depends on feature gates")};
  const auto& features = facts.cluster.features;
  if (!features) return {not_checked("no dry run reached the API server; see the api check")};
  Findings findings;
  const auto dropped = [&](const char* gate, const char* what, const char* loss,
                           const char* caveat = "") {
    findings.push_back(
        warning(fmt::format("the API server drops {}, so {}", what, loss),
                fmt::format("Turn on the feature gate {} in the API server, the scheduler and the "
                            "controller manager.{}",
                            gate, caveat)));
  };
  if (!features->taints) {
    dropped(
        "DRADeviceTaints", "device taints",
        facts.config.on_unhealthy == OnUnhealthy::evict
            ? "on_unhealthy = \"evict\" evicts nothing, and an unhealthy device is only withheld"
            : "an unhealthy device is withheld rather than tainted",
        features->version >= KubernetesVersion{1, 35, 0}
            ? ""
            : " On Kubernetes 1.33 and 1.34, also start the API server with "
              "--runtime-config=resource.k8s.io/v1alpha3=true, or the scheduler places no pod at "
              "all.");
  }
  if (features->counters == CounterLayout::dropped && any_device(facts, &Device::secondary)) {
    dropped("DRAPartitionableDevices", "shared counters",
            "partitions and other secondary devices are not offered");
  }
  if (!features->sharing && any_device(facts, &Device::shareable)) {
    dropped("DRAConsumableCapacity", "allowMultipleAllocations",
            any_device(facts, &Device::may_share)
                ? "shared devices are offered as replicas, and no claim can ask for an amount"
                : "a shareable device goes to one claim at a time");
  }
  return or_else(findings, ok("the API server keeps every field that these devices need"));
}

Findings check_limits(const NodeFacts& facts) {
  if (facts.config.mode != Mode::dra) return {skipped("only DRA mode needs a DeviceClass")};
  const auto names = limit_names(facts);
  if (names.empty()) return {skipped("no device on this node has a resource name")};
  const auto& cluster = facts.cluster;
  if (!cluster.version) return {not_checked("the API server's version is not known")};
  const auto& version = *cluster.version;
  const bool knows_classes = cluster.class_resources || version < first_with_extended_resources;
  const auto served = cluster.class_resources.value_or(std::set<std::string>());
  Findings findings;
  for (const auto& name : names) {
    if (knows_classes && !served.contains(name)) {
      findings.push_back(no_device_class(
          name, version, !served.empty() || version >= first_with_extended_resources_on));
    } else if (version < first_to_ignore_empty_resources && cluster.node &&
               cluster.node->zero_resources.contains(name)) {
      findings.push_back(stale_node_resource(name, facts.config.node_name));
    }
  }
  if (!knows_classes) {
    findings.push_back(not_checked(
        "these credentials may not list deviceclasses; a pod with a limit needs one with that "
        "extendedResourceName, and before Kubernetes 1.36 the feature gate DRAExtendedResource"));
  }
  return or_else(findings, ok("a DeviceClass serves " + join({names.begin(), names.end()})));
}

Findings check_scheduler(const NodeFacts& facts) {
  if (facts.config.mode != Mode::dra)
    return {skipped("only DRA mode depends on the scheduler's version")};
  const auto& features = facts.cluster.features;
  if (!features) return {not_checked("no dry run reached the API server; see the api check")};
  std::set<std::string> drivers;
  for (const auto& one : facts.node.report.devices) {
    if (!one.excluded && !one.device.consumes.empty()) drivers.insert(one.driver);
  }
  Findings findings;
  if (!drivers.empty() && features->counters != CounterLayout::dropped) {
    if (const auto& hazard = features->counter_hazard) {
      findings.push_back(warning(hazard->effect, hazard->remedy));
    } else if (features->version) {
      for (const auto& bug : counter_bugs(*features->version, drivers.size()))
        findings.push_back(warning(bug.effect, bug.remedy));
    }
  }
  if (features->sharing && features->version && any_device(facts, &Device::shareable)) {
    if (const auto bug = sharing_bug(*features->version))
      findings.push_back(warning(bug->effect, bug->remedy));
  }
  return or_else(findings, ok("no known bug of the scheduler affects these devices"));
}

}  // namespace polydra::core
