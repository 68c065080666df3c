// `kubectl polydra bundle`: the cluster's part of a bug report, together with the agent's.
#include "core/base/bundle/bundle.hpp"

#include <array>
#include <set>

#include "controller/kubectl/agents.hpp"
#include "controller/kubectl/diagnosis/diagnosis.hpp"
#include "core/base/bundle/archive.hpp"
#include "core/base/bundle/own_messages.hpp"
#include "core/kube/device_states.hpp"

namespace polydra::controller::kubectl::diagnosis {
namespace {

using core::Bundle;

// Only the fields that are named here are even read.
constexpr auto bundled_node = resources::nodes.with(
    "metadata{labels} spec{unschedulable} status{capacity allocatable "
    "conditions{type status reason message lastTransitionTime} "
    "nodeInfo{architecture containerRuntimeVersion kernelVersion kubeletVersion operatingSystem "
    "osImage}}");
constexpr auto bundled_slices =
    resources::slices.with("metadata{annotations{polydra.dev/devices}} spec", Resource::no_limit);
constexpr auto bundled_events = resources::events.with(
    "type reason message count firstTimestamp lastTimestamp source{component}");
constexpr auto bundled_pod = resources::pods.with(
    "spec{hostNetwork containers{name image resources{limits requests} securityContext}} "
    "status{phase startTime containerStatuses{name ready restartCount "
    "state{running{startedAt} waiting{reason message} terminated{exitCode reason startedAt "
    "finishedAt}} "
    "lastState{terminated{exitCode reason startedAt finishedAt}}}}");

/// The platform sets these, so their values may stay.
constexpr std::array machine_labels{"kubernetes.io/arch",
                                    "kubernetes.io/os",
                                    "node.kubernetes.io/instance-type",
                                    "cloud.google.com/gke-accelerator",
                                    "cloud.google.com/gke-accelerator-count",
                                    "cloud.google.com/gke-tpu-accelerator",
                                    "cloud.google.com/gke-tpu-topology"};

/// The last two parts of a DNS name.
std::string vendor_domain(const std::string& name) {
  const auto parts = core::split(name, '.');
  return parts.size() < 2 ? name : parts[parts.size() - 2] + "." + parts.back();
}

void add_cluster_versions(Bundle& bundle, Session& session) {
  auto& versions = bundle.documents["cluster/versions.json"] = {{"plugin", POLYDRA_VERSION}};
  versions["kubernetes"] =
      text_of(session.api().client().get("/version", session.call()), "gitVersion");
  bundle.add_facts(versions);
}

/// What Polydra itself has published about the hardware.
void add_slice_facts(Bundle& bundle, Json spec, const Json& states) {
  for (auto& device : spec["devices"]) device.erase("taints");
  bundle.add_facts(spec);
  for (const auto& state : states) {
    for (const char* field : {"name", "model", "unlisted"}) bundle.add_facts(member(state, field));
  }
}

void add_slices(Bundle& bundle, Session& session, const std::string& node) {
  if (!session.api().api_version(bundled_slices)) return;
  auto slices = Json::array();
  // Another driver's may hold anything, as a NIC's hold the node's addresses.
  const auto query = label_query("app.kubernetes.io/managed-by=polydra") + "&" +
                     field_query("spec.nodeName=" + node);
  for (const auto& slice : session.api().list(bundled_slices, "", query)) {
    const auto annotation = parse_meta(slice).annotation(core::device_states_annotation);
    const auto states =
        annotation.empty() ? Json() : core::parse_json(annotation, "a slice's annotation");
    if (!annotation.empty()) add_slice_facts(bundle, member(slice, "spec"), states);
    slices.push_back({{"spec", member(slice, "spec")}, {"states", states}});
  }
  bundle.documents["cluster/slices.json"] = std::move(slices);
}

/// Those of the drivers that the bundle has so far.
std::set<std::string> vendor_domains(const Bundle& bundle) {
  std::set<std::string> domains{"polydra.dev"};
  for (const char* path : {"cluster/slices.json", "node/devices.json"}) {
    const auto document = bundle.documents.find(path);
    if (document == bundle.documents.end()) continue;
    for (const auto& item : document->second)
      domains.insert(
          vendor_domain(text_of(item, "driver") + text_of(member(item, "spec"), "driver")));
  }
  return domains;
}

void add_node(Bundle& bundle, const Json& node) {
  const auto domains = vendor_domains(bundle);
  auto labels = Json::object();
  for (const auto& [key, value] : parse_meta(node).labels) {
    const bool is_machines =
        std::find(machine_labels.begin(), machine_labels.end(), key) != machine_labels.end();
    if (is_machines) bundle.facts.push_back(value);
    if (is_machines || key.starts_with("feature.node.kubernetes.io/pci-") ||
        domains.contains(vendor_domain(key.substr(0, key.find('/'))))) {
      labels[key] = value;
    }
  }
  const auto& status = member(node, "status");
  bundle.add_facts(member(status, "nodeInfo"));
  bundle.documents["cluster/node.json"] = {{"name", parse_meta(node).name},
                                           {"labels", labels},
                                           {"spec", member(node, "spec")},
                                           {"status", status}};
}

void add_events(Bundle& bundle, Session& session, const std::string& node) {
  auto events =
      session.api().list(bundled_events, "default",
                         field_query("involvedObject.kind=Node,involvedObject.name=" + node));
  std::erase_if(events, [](const Json& event) {
    return !text_of(member(event, "source"), "component").starts_with("polydra");
  });
  for (auto& event : events) event.erase("metadata");
  std::ranges::stable_sort(events, {},
                           [](const Json& event) { return text_of(event, "lastTimestamp"); });
  bundle.documents["cluster/events.json"] = events;
}

void add_log(Bundle& bundle, Session& session, const AgentPod& pod, bool previous) {
  bundle.collect(previous ? "the log of the agent's previous container" : "the agent's log", [&] {
    const auto path = fmt::format("{}/log?container={}&tailLines={}&previous={}",
                                  session.api().path(resources::pods, pod.name), agent_container,
                                  core::bundle_log_lines, previous);
    auto log = session.api().client().send({.method = "GET", .path = path, .accept = "*/*"},
                                           session.call());
    bundle.logs[previous ? "logs/agent-previous.log" : "logs/agent.log"] = std::move(log);
  });
}

void add_pod_and_logs(Bundle& bundle, Session& session, const AgentPod& pod) {
  bool has_restarted = false;
  bundle.collect("the agent's pod", [&] {
    auto object = session.api().find(bundled_pod, pod.name);
    if (!object) throw Error("it has just been deleted");
    object->erase("metadata");
    for (const auto& container : items_of(member(*object, "spec"), "containers"))
      bundle.add_facts(member(container, "securityContext"));
    for (const auto& container : items_of(member(*object, "status"), "containerStatuses")) {
      if (text_of(container, "name") == agent_container)
        has_restarted = int_of(container, "restartCount") > 0;
    }
    bundle.documents["cluster/agent-pod.json"] = std::move(*object);
  });
  add_log(bundle, session, pod, false);
  if (has_restarted) add_log(bundle, session, pod, true);
}

// The agent's part comes unredacted, so that a name gets one pseudonym in both parts.
void add_agent(Bundle& bundle, Session& session, const std::string& node) {
  const auto pods = find_agent_pods(session, node);
  if (pods.empty()) throw Error("{}; run 'sudo polydra bundle' there", no_agent_pod);
  const auto& pod = pods.begin()->second;
  add_pod_and_logs(bundle, session, pod);
  const auto output = run_in_agents(session, {pod}, {"bundle", "--unredacted"}).front();
  if (output.text.empty()) throw Error("{}{}", output.problem, output.complaint);
  core::add_agent_part(bundle, core::parse_json(output.text, "the agent's answer"));
}

}  // namespace

int write_bundle(Session& session, const std::string& node, const std::string& file) {
  core::require_archive_destination(file);
  const auto object = require_node(session, bundled_node, node);
  Bundle bundle{.facts = {node}};
  bundle.collect("the version of Kubernetes", [&] { add_cluster_versions(bundle, session); });
  bundle.collect("the ResourceSlices", [&] { add_slices(bundle, session, node); });
  bundle.collect("the Events", [&] { add_events(bundle, session, node); });
  bundle.collect("the agent's part (so it has only what the API knows)",
                 [&] { add_agent(bundle, session, node); });
  add_node(bundle, object);
  const auto now = wall_time();
  core::write_archive(
      file, core::gzipped_tar(core::bundle_files(bundle, core::own_messages(), now), now));
  for (const auto& part : bundle.missing) print_note("the bundle lacks " + part);
  return 0;
}

}  // namespace polydra::controller::kubectl::diagnosis
