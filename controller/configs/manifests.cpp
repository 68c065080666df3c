#include "controller/configs/manifests.hpp"

#include "controller/configs/agent_mounts.hpp"
#include "controller/configs/agent_toml.hpp"
#include "controller/runtime/api.hpp"
#include "core/base/files.hpp"

namespace polydra::controller {
namespace {

constexpr KubernetesVersion first_with_recursive_read_only{1, 31, 0};
constexpr KubernetesVersion first_with_extended_resources{1, 34, 0};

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
    {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]})";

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
  const auto& given = items_of(agent.container, "env");
  const auto is_tmpdir = [](const Json& one) { return text_of(one, "name") == "TMPDIR"; };
  if (agent.needs.shares_tmp && std::none_of(given.begin(), given.end(), is_tmpdir))
    env.push_back({{"name", "TMPDIR"}, {"value", agent.needs.scratch()}});
  for (const auto& variable : given) env.push_back(variable);
  container["volumeMounts"].push_back({{"name", "tmp"}, {"mountPath", agent.needs.scratch()}});
  container.update(agent.container);
  container["env"] = env;
  // To remove what pods of any user have left in their TPU log directories.
  const std::vector<std::string> for_logs{"DAC_OVERRIDE", "FOWNER"};
  container["securityContext"] = security_context(
      agent.needs.privileged, agent.needs.tpu_logs.empty() ? std::vector<std::string>() : for_logs);
  return container;
}

/// Returns the volumeMount for it.
Json add_host_volume(const HostMount& mount, KubernetesVersion version, Json& pod) {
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
  return use;
}

void add_tpu_env_copier(const AgentSpec& agent, const Json& source, Json& pod) {
  const core::fs::path file = "/host" + agent.needs.tpu_env_file;
  const Json copy{{"name", "tpu-env"}, {"mountPath", "/polydra-copy"}};
  pod["initContainers"].push_back({{"name", "copy-tpu-env"},
                                   {"image", member(agent.container, "image")},
                                   {"imagePullPolicy", member(agent.container, "imagePullPolicy")},
                                   {"command",
                                    {"/usr/libexec/polydra/polydra-copy-if-present", file.string(),
                                     "/polydra-copy/" + file.filename().string()}},
                                   {"securityContext", security_context(false, {"DAC_OVERRIDE"})},
                                   {"resources", {{"requests", zero_requests()}}},
                                   {"terminationMessagePolicy", "FallbackToLogsOnError"},
                                   {"volumeMounts", Json::array({source, copy})}});
  pod["volumes"].push_back({{"name", "tpu-env"}, {"emptyDir", Json::object()}});
  pod["containers"][0]["volumeMounts"].push_back(
      {{"name", "tpu-env"}, {"mountPath", file.parent_path().string()}, {"readOnly", true}});
}

void add_backend_image(const BackendImage& image, Json& pod) {
  const auto name = "backend-" + image.name;
  Json copier{{"name", name},
              {"image", image.image},
              {"command", {"cp", "-RLf", image.path, "/polydra-copy/"}},
              {"securityContext", security_context(false, {})},
              {"resources", {{"requests", zero_requests()}}},
              {"volumeMounts", {{{"name", name}, {"mountPath", "/polydra-copy"}}}}};
  if (!image.pull_policy.empty()) copier["imagePullPolicy"] = image.pull_policy;
  pod["initContainers"].push_back(copier);
  pod["volumes"].push_back({{"name", name}, {"emptyDir", Json::object()}});
  // Only the copy is mounted: anyone can write to an emptyDir's top, so the agent would refuse it.
  const std::string copy = core::fs::path(image.path).filename();
  pod["containers"][0]["volumeMounts"].push_back(
      {{"name", name},
       {"mountPath", fmt::format("/backends/{}/{}", image.name, copy)},
       {"subPath", copy},
       {"readOnly", true}});
}

void add_certificate(const std::string& secret, Json& pod) {
  Json source{{"secretName", secret}};
  for (const char* key : {"tls.crt", "tls.key"})
    source["items"].push_back({{"key", key}, {"path", key}});
  pod["volumes"].push_back({{"name", "metrics-tls"}, {"secret", source}});
  pod["containers"][0]["volumeMounts"].push_back(
      {{"name", "metrics-tls"}, {"mountPath", certificate_directory}, {"readOnly", true}});
}

Json agent_pod(const AgentSpec& agent, KubernetesVersion version) {
  auto pod = core::parse_json(fixed_pod, "the agent's pod");
  pod.merge_patch(agent.pod);
  pod["hostNetwork"] = agent.needs.host_network;
  pod["dnsPolicy"] = agent.needs.host_network ? "Default" : "ClusterFirst";
  pod["containers"].push_back(agent_container(agent));
  for (const auto& mount : host_mounts(agent)) {
    const auto use = add_host_volume(mount, version, pod);
    pod["containers"][0]["volumeMounts"].push_back(use);
  }
  if (const auto source = tpu_env_source(agent))
    add_tpu_env_copier(agent, add_host_volume(*source, version, pod), pod);
  for (const auto& image : agent.backend_images) add_backend_image(image, pod);
  if (!agent.certificate_secret.empty()) add_certificate(agent.certificate_secret, pod);
  return pod;
}

// A second agent would preempt a pod on a node that is at its pod limit.
Json update_strategy(const AgentSpec& agent) {
  if (!agent.update_strategy.empty()) return agent.update_strategy;
  return {{"type", "RollingUpdate"},
          {"rollingUpdate", {{"maxSurge", 0}, {"maxUnavailable", "10%"}}}};
}

}  // namespace

std::string daemon_set_name(const AcceleratorConfig& config) {
  return "polydra-" + config.meta.name;
}

Json agent_daemon_set(const AcceleratorConfig& config, const AgentSpec& agent,
                      const std::string& namespace_name, KubernetesVersion version) {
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
            {"updateStrategy", update_strategy(agent)},
            {"template",
             {{"metadata", {{"labels", labels}, {"annotations", annotations}}},
              {"spec", agent_pod(agent, version)}}}}}};
}

Json device_class(const ClassSpec& spec, const std::vector<Owner>& owners,
                  KubernetesVersion version) {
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
