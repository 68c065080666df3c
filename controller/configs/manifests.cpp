#include "controller/configs/manifests.hpp"

#include "controller/configs/agent_mounts.hpp"
#include "controller/configs/agent_toml.hpp"
#include "controller/runtime/api.hpp"

namespace polydra::controller {
namespace {

constexpr MinorVersion first_with_recursive_read_only{31};
constexpr MinorVersion first_with_two_registrations{33};
constexpr MinorVersion first_with_extended_resources{34};

// The reasons for these are given in the chart's templates.
constexpr std::string_view fixed_pod = R"({
  "automountServiceAccountToken": false,
  "enableServiceLinks": false,
  "securityContext": {"seLinuxOptions": {"type": "spc_t"}},
  "nodeSelector": {"kubernetes.io/os": "linux"},
  "volumes": [
    {"name": "config", "downwardAPI": {"items": [
      {"path": "config.toml", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.annotations['polydra.dev/config']"}}]}},
    {"name": "token", "projected": {"sources": [
      {"serviceAccountToken": {"path": "token", "expirationSeconds": 3600}},
      {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}}]}},
    {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}}]})";

constexpr std::string_view fixed_container = R"({
  "name": "agent",
  "args": ["serve"],
  "env": [
    {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}},
    {"name": "NODE_IP", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.hostIP"}}}],
  "terminationMessagePolicy": "FallbackToLogsOnError",
  "startupProbe": {"exec": {"command": ["polydra", "probe"]},
    "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 120},
  "livenessProbe": {"exec": {"command": ["polydra", "probe"]},
    "periodSeconds": 30, "timeoutSeconds": 10},
  "readinessProbe": {"exec": {"command": ["polydra", "probe", "--ready"]},
    "periodSeconds": 5, "timeoutSeconds": 10},
  "volumeMounts": [
    {"name": "config", "mountPath": "/etc/polydra", "readOnly": true},
    {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true},
    {"name": "tmp", "mountPath": "/tmp"}]})";

Json security_context(bool privileged, const std::vector<std::string>& capabilities) {
  Json context{{"runAsUser", 0}, {"runAsGroup", 0}, {"readOnlyRootFilesystem", true}};
  if (privileged) {
    context["privileged"] = true;
    return context;
  }
  context["capabilities"]["drop"] = Json::array({"ALL"});
  if (!capabilities.empty()) context["capabilities"]["add"] = capabilities;
  context["allowPrivilegeEscalation"] = false;
  context["seccompProfile"]["type"] = "RuntimeDefault";
  return context;
}

Json agent_container(const AgentSpec& agent) {
  auto container = core::parse_json(fixed_container, "the agent's container");
  auto env = container["env"];
  for (const auto& variable : items_of(agent.container, "env")) env.push_back(variable);
  container.update(agent.container);
  container["env"] = env;
  // To remove what pods of any user have left in their TPU log folders.
  const std::vector<std::string> for_logs{"DAC_OVERRIDE", "FOWNER"};
  container["securityContext"] = security_context(
      agent.needs.privileged, agent.needs.tpu_logs.empty() ? std::vector<std::string>() : for_logs);
  return container;
}

void add_host_mount(const HostMount& mount, MinorVersion version, Json& pod) {
  pod["volumes"].push_back(
      {{"name", mount.name},
       {"hostPath",
        {{"path", mount.path}, {"type", mount.created ? "DirectoryOrCreate" : "Directory"}}}});
  Json use{{"name", mount.name}, {"mountPath", mount.at.empty() ? mount.path : mount.at}};
  if (mount.follows_host) use["mountPropagation"] = "HostToContainer";
  if (mount.access == HostMount::Access::read) {
    use["readOnly"] = true;
    if (!mount.follows_host && version >= first_with_recursive_read_only)
      use["recursiveReadOnly"] = "IfPossible";
  }
  pod["containers"][0]["volumeMounts"].push_back(use);
}

void add_backend_image(const BackendImage& image, Json& pod) {
  const auto name = "backend-" + image.name;
  Json copier{{"name", name},
              {"image", image.image},
              {"command", {"cp", "-RLf", image.path, "/polydra-copy/"}},
              {"securityContext", security_context(false, {})},
              {"resources", {{"requests", {{"cpu", "10m"}, {"memory", "16Mi"}}}}},
              {"volumeMounts", {{{"name", name}, {"mountPath", "/polydra-copy"}}}}};
  if (!image.pull_policy.empty()) copier["imagePullPolicy"] = image.pull_policy;
  pod["initContainers"].push_back(copier);
  pod["volumes"].push_back({{"name", name}, {"emptyDir", Json::object()}});
  pod["containers"][0]["volumeMounts"].push_back(
      {{"name", name}, {"mountPath", "/backends/" + image.name}, {"readOnly", true}});
}

Json agent_pod(const AgentSpec& agent, MinorVersion version) {
  auto pod = core::parse_json(fixed_pod, "the agent's pod");
  pod.merge_patch(agent.pod);
  pod["hostNetwork"] = agent.needs.host_network;
  pod["dnsPolicy"] = agent.needs.host_network ? "Default" : "ClusterFirst";
  pod["containers"].push_back(agent_container(agent));
  for (const auto& mount : host_mounts(agent)) add_host_mount(mount, version, pod);
  for (const auto& image : agent.backend_images) add_backend_image(image, pod);
  return pod;
}

Json update_strategy(const AgentSpec& agent, MinorVersion version) {
  if (!agent.update_strategy.empty()) return agent.update_strategy;
  const bool overlaps = !agent.dra || version >= first_with_two_registrations;
  return {{"type", "RollingUpdate"},
          {"rollingUpdate", overlaps ? Json{{"maxSurge", "10%"}, {"maxUnavailable", 0}}
                                     : Json{{"maxSurge", 0}, {"maxUnavailable", 1}}}};
}

}  // namespace

std::string daemon_set_name(const AcceleratorConfig& config) {
  return "polydra-" + config.meta.name;
}

Json agent_daemon_set(const AcceleratorConfig& config, const AgentSpec& agent,
                      const std::string& namespace_name, MinorVersion version) {
  const TextMap selector{{config_label, config.meta.name}, {component_label, "agent"}};
  auto labels = selector;
  labels[managed_by_label] = field_manager;
  labels.insert(agent.pod_labels.begin(), agent.pod_labels.end());
  TextMap annotations{{"polydra.dev/config", agent_toml(agent)},
                      {"kubectl.kubernetes.io/default-container", "agent"}};
  annotations.insert(agent.pod_annotations.begin(), agent.pod_annotations.end());
  return {{"metadata",
           {{"name", daemon_set_name(config)},
            {"namespace", namespace_name},
            {"labels", labels},
            {"ownerReferences", Json::array({owner_json(config.as_owner(true))})}}},
          {"spec",
           {{"selector", {{"matchLabels", selector}}},
            {"updateStrategy", update_strategy(agent, version)},
            {"template",
             {{"metadata", {{"labels", labels}, {"annotations", annotations}}},
              {"spec", agent_pod(agent, version)}}}}}};
}

Json device_class(const ClassSpec& spec, const std::vector<Owner>& owners, MinorVersion version) {
  Json manifest{
      {"metadata", {{"name", spec.name}, {"labels", {{managed_by_label, field_manager}}}}}};
  manifest["metadata"]["annotations"][class_digest_annotation] = spec.digest();
  for (const auto& owner : owners)
    manifest["metadata"]["ownerReferences"].push_back(owner_json(owner));
  for (const auto& expression : {"device.driver == " + to_text(spec.driver), spec.selector}) {
    if (!expression.empty())
      manifest["spec"]["selectors"].push_back({{"cel", {{"expression", expression}}}});
  }
  if (!spec.extended_resource.empty() && version >= first_with_extended_resources)
    manifest["spec"]["extendedResourceName"] = spec.extended_resource;
  return manifest;
}

}  // namespace polydra::controller
