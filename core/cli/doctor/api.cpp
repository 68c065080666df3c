// What the API server allows the agent, and what it drops.
#include "core/cli/doctor/evidence.hpp"

namespace polydra::core {
namespace {

using Reach = ClusterView::Reach;

Finding unanswered(const Evidence& evidence) {
  const auto& cluster = evidence.cluster;
  const bool optional = evidence.config.mode == Mode::device_plugin;
  if (cluster.reach == Reach::not_needed) return skipped("standalone mode uses no API server");
  if (cluster.reach == Reach::unreadable_credentials) return unchecked(cluster.failure);
  if (cluster.reach == Reach::no_credentials && evidence.config.kubernetes.kubeconfigs.empty()) {
    if (optional) return skipped("there are no credentials, which device-plugin mode does without");
    if (evidence.node.agent == AgentState::answering) {
      return unchecked("the agent has credentials that doctor was not given; pass --kubeconfig");
    }
  }
  auto finding =
      failure(cluster.failure,
              cluster.reach == Reach::no_credentials
                  ? "Set kubernetes.kubeconfig to a valid file. The kubelet's own is enough."
                  : "Check that this node reaches " + cluster.server +
                        ", and that the credentials are current.");
  if (optional) finding.outcome = Outcome::warning;
  return finding;
}

bool any_device(const Evidence& evidence, bool Device::*property) {
  const auto& devices = evidence.node.report.devices;
  return std::any_of(devices.begin(), devices.end(),
                     [&](const auto& one) { return !one.excluded && one.device.*property; });
}

}  // namespace

Findings check_api(const Evidence& evidence) {
  const auto& cluster = evidence.cluster;
  if (cluster.reach != Reach::answered) return {unanswered(evidence)};
  const auto user = cluster.user.empty() ? "the agent" : cluster.user;
  auto fatal = cluster.refusals;
  std::vector<std::string> degrading;
  for (const auto& [verb, resource, needed_for] : cluster.denied) {
    const auto text = fmt::format("{} may not {} {}", user, verb, resource);
    if (needed_for.empty()) fatal.push_back(text);
    if (!needed_for.empty()) degrading.push_back(text + ", which costs " + needed_for);
  }
  Findings findings;
  add_all(findings, evidence.config.mode == Mode::dra ? Outcome::failed : Outcome::warning, fatal,
          fmt::format("Grant what is refused to {} in a ClusterRole, as the chart does. node_name "
                      "must be this Node's name, and the one that the credentials are for.",
                      user));
  add_all(findings, Outcome::warning, degrading,
          "Pods get their devices all the same. Grant it in a ClusterRole, as the chart does; "
          "kubernetes.claim_status = false does without the claim's status.");
  if (!cluster.review_failure.empty()) findings.push_back(unchecked(cluster.review_failure));
  return or_else(findings, ok(fmt::format("{} lets {} do what is needed", cluster.server, user)));
}

Findings check_feature_gates(const Evidence& evidence) {
  if (evidence.config.mode != Mode::dra) return {skipped("only DRA mode depends on them")};
  const auto& features = evidence.cluster.features;
  if (!features) return {unchecked("no dry run reached the API server; see the api check")};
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
        evidence.config.on_unhealthy == OnUnhealthy::evict
            ? "on_unhealthy = \"evict\" evicts nothing, and an unhealthy device is only withheld"
            : "an unhealthy device is withheld rather than tainted",
        features->version >= KubernetesVersion{1, 35, 0}
            ? ""
            : " On Kubernetes 1.33 and 1.34, also start the API server with "
              "--runtime-config=resource.k8s.io/v1alpha3=true, or the scheduler places no pod at "
              "all.");
  }
  if (features->counters == CounterLayout::dropped && any_device(evidence, &Device::secondary)) {
    dropped("DRAPartitionableDevices", "shared counters",
            "of devices that overlap only the primary ones are offered");
  }
  if (!features->sharing && any_device(evidence, &Device::shareable)) {
    dropped("DRAConsumableCapacity", "allowMultipleAllocations",
            "a shareable device goes to one claim at a time");
  }
  return or_else(findings, ok("the API server keeps all that these devices need"));
}

}  // namespace polydra::core
