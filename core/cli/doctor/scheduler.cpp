// What keeps the scheduler from giving pods this node's devices, or from doing so correctly.
#include "core/base/text.hpp"
#include "core/cli/doctor/evidence.hpp"

namespace polydra::core {
namespace {

constexpr KubernetesVersion first_with_extended_resources{1, 34, 0};
constexpr KubernetesVersion first_to_ignore_empty_resources{1, 35, 0};
constexpr KubernetesVersion first_with_extended_resources_on{1, 36, 0};

/// The names by which pods would ask for this node's devices among their limits.
std::set<std::string> limit_names(const Evidence& evidence) {
  std::set<std::string> names;
  for (const auto& one : evidence.node.report.devices) {
    const auto description = evidence.descriptions.find(one.backend);
    if (one.excluded || one.device.secondary || description == evidence.descriptions.end())
      continue;
    names.insert(description->second.resource_name);
  }
  names.erase("");
  return names;
}

Finding unserved(const std::string& name, const KubernetesVersion& version, bool gate_is_on) {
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

Finding shadowed(const std::string& name, const std::string& node) {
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

Findings check_limits(const Evidence& evidence) {
  if (evidence.config.mode != Mode::dra) return {skipped("only DRA mode needs a DeviceClass")};
  const auto names = limit_names(evidence);
  if (names.empty()) return {skipped("no device here has a resource name")};
  const auto& cluster = evidence.cluster;
  if (!cluster.version) return {unchecked("the API server's version is not known")};
  const auto& version = *cluster.version;
  const bool knows_classes = cluster.class_resources || version < first_with_extended_resources;
  const auto served = cluster.class_resources.value_or(std::set<std::string>());
  Findings findings;
  for (const auto& name : names) {
    if (knows_classes && !served.contains(name)) {
      findings.push_back(
          unserved(name, version, !served.empty() || version >= first_with_extended_resources_on));
    } else if (version < first_to_ignore_empty_resources && cluster.node &&
               cluster.node->exhausted.contains(name)) {
      findings.push_back(shadowed(name, evidence.config.node_name));
    }
  }
  if (!knows_classes) {
    findings.push_back(unchecked(
        "these credentials may not list deviceclasses; a pod with a limit needs one with that "
        "extendedResourceName, and before Kubernetes 1.36 the feature gate DRAExtendedResource"));
  }
  return or_else(findings, ok("a DeviceClass serves " + join({names.begin(), names.end()})));
}

Findings check_scheduler(const Evidence& evidence) {
  if (evidence.config.mode != Mode::dra) return {skipped("only DRA mode depends on its release")};
  const auto& features = evidence.cluster.features;
  if (!features) return {unchecked("no dry run reached the API server; see the api check")};
  std::set<std::string> drivers;
  for (const auto& one : evidence.node.report.devices) {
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
  return or_else(findings, ok("no known bug of the scheduler affects these devices"));
}

}  // namespace polydra::core
