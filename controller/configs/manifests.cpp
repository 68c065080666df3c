#include "controller/configs/manifests.hpp"

#include "controller/configs/accelerator_config.hpp"
#include "controller/runtime/api.hpp"
#include "core/base/files.hpp"
#include "core/base/formats/yaml.hpp"

namespace polydra::controller {
namespace {

void append_table(const Json& table, const std::string& prefix, std::string& text) {
  for (const auto& entry : table.items()) {
    const auto& key = entry.key();
    const auto is_bare = [](char c) { return core::is_alphanumeric(c) || c == '_' || c == '-'; };
    if (key.empty() || !std::ranges::all_of(key, is_bare))
      throw InvalidSpec("the key {} may have only letters, digits, _ and -", quote(prefix + key));
    if (entry.value().is_object()) {
      append_table(entry.value(), prefix + key + ".", text);
    } else if (!entry.value().is_null()) {
      text += fmt::format("{}{} = {}\n", prefix, key,
                          to_text(entry.value()));  // JSON's escapes are TOML's too.
    }
  }
}

std::string last_name(const std::string& path) { return core::fs::path(path).filename(); }

// The first directory with a name wins. So an image may replace a built-in backend, but whatever
// else is installed on a node can only add to them.
std::string backend_dirs(const AgentSpec& agent) {
  std::vector<std::string> directories;
  directories.reserve(agent.backend_images.size() + 2);
  for (const auto& image : agent.backend_images)
    directories.push_back(fmt::format("/backends/{}/{}", image.name, last_name(image.path)));
  directories.emplace_back("/usr/lib/dra-backends");
  if (!agent.paths.backends.empty())
    directories.push_back("/host-backends/" + last_name(agent.paths.backends));
  return join(directories, ":");
}

constexpr KubernetesVersion first_with_recursive_read_only{1, 31, 0};
constexpr KubernetesVersion first_with_extended_resources{1, 34, 0};

constexpr const char* agent_pod_yaml =
#include "agent-pod.inc"
    ;

/// A part of the chart's files/agent-pod.yaml, which explains each.
const Json& fixed_part(std::string_view name) {
  static const auto file = core::Yaml::parse(agent_pod_yaml, "agent-pod.yaml").to_json();
  return member(file, name);
}

Json security_context(bool privileged, const std::vector<std::string>& capabilities) {
  const auto& fixed = fixed_part("securityContext");
  auto context = fixed.at("common");
  context.update(privileged ? Json{{"privileged", true}} : fixed.at("unprivileged"));
  if (!privileged && !capabilities.empty()) context["capabilities"]["add"] = capabilities;
  return context;
}

Json agent_container(const AgentSpec& agent) {
  auto container = fixed_part("container");
  auto env = container["env"];
  const auto& given = items_of(agent.container, "env");
  const auto is_tmpdir = [](const Json& one) { return text_of(one, "name") == "TMPDIR"; };
  if (agent.needs.shares_tmp && std::ranges::none_of(given, is_tmpdir))
    env.push_back({{"name", "TMPDIR"}, {"value", agent.needs.scratch()}});
  for (const auto& variable : given) env.push_back(variable);
  container["volumeMounts"].push_back({{"name", "tmp"}, {"mountPath", agent.needs.scratch()}});
  container.update(agent.container);
  container["env"] = env;
  // The agent needs these to remove what pods of any user have left in their TPU log directories.
  const std::vector<std::string> for_logs{"DAC_OVERRIDE", "FOWNER"};
  container["securityContext"] = security_context(
      agent.needs.privileged, agent.needs.tpu_logs.empty() ? std::vector<std::string>() : for_logs);
  return container;
}

/// The inputs that the rows of hostMounts name. Each is a path, or a boolean for a fixed path.
Json mount_inputs(const AgentSpec& agent) {
  const auto& paths = agent.paths;
  const auto& needs = agent.needs;
  const auto parent_of = [](const core::fs::path& path) { return path.parent_path().string(); };
  const auto tpu_env = needs.sees_root ? "" : needs.tpu_env_file;
  const bool copies_tpu_env = !paths.creates_tpu_directories;
  const auto plugins = paths.kubelet + "/plugins";
  const bool has_hook_dir =
      needs.hook_dir == paths.state || needs.hook_dir == paths.cdi || needs.hook_dir == plugins;
  const bool hides_rivals = agent.dra && parent_of(device_plugins_dir) != paths.kubelet;
  return {{"stateDir", paths.state},
          {"cdiDir", paths.cdi},
          {"kubeletDir", paths.kubelet},
          {"rootDir", needs.sees_root ? paths.root : ""},
          {"hookDir", has_hook_dir ? "" : needs.hook_dir},
          {"makesDeviceNodes", needs.sees_root},
          {"partitionsGpus", needs.partitions_gpus},
          {"pluginsDir", agent.dra || needs.sees_root ? plugins : ""},
          {"registrarDir", agent.dra ? paths.kubelet + "/plugins_registry" : ""},
          {"devicePluginsDir", agent.dra ? "" : device_plugins_dir},
          {"rivalPluginsDir", needs.serves_gpus && hides_rivals ? device_plugins_dir : ""},
          {"backendsParent", parent_of(paths.backends)},
          {"featuresDir", paths.features},
          {"tpuEnvDir", copies_tpu_env ? "" : parent_of(tpu_env)},
          {"tpuEnvTop", copies_tpu_env ? tpu_env.substr(0, tpu_env.find('/', 1)) : ""},
          {"tpuLogsDir", needs.shares_tmp ? "" : needs.tpu_logs},
          {"sharesTmp", needs.shares_tmp},
          {"tunesNetwork", needs.tunes_network},
          {"tunesModules", needs.tunes_modules},
          {"resetsChips", needs.resets_chips},
          {"clearsHugepages", bool_of(member(agent.backends, "tt"), "enabled")},
          {"fakeControlDir", needs.fake_control}};
}

/// Adds the volume for a row of hostMounts, and returns its volumeMount.
Json add_host_volume(const Json& row, std::string path, const std::string& root,
                     const KubernetesVersion& version, Json& pod) {
  Json use{{"name", row.at("name")}, {"mountPath", row.value("at", path)}};
  if (bool_of(row, "underRoot")) {
    use["mountPath"] = "/host" + path;
    if (root != "/") path.insert(0, root);
  }
  if (bool_of(row, "readOnly")) use["readOnly"] = true;
  if (bool_of(row, "propagate")) {
    use["mountPropagation"] = "HostToContainer";
  } else if (bool_of(row, "readOnly") && version >= first_with_recursive_read_only) {
    use["recursiveReadOnly"] = "IfPossible";
  }
  const auto* type = bool_of(row, "create") ? "DirectoryOrCreate" : "Directory";
  pod["volumes"].push_back(
      {{"name", row.at("name")}, {"hostPath", {{"path", path}, {"type", type}}}});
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
  auto pod = fixed_part("pod");
  pod["nodeSelector"]["kubernetes.io/os"] = "linux";
  pod.merge_patch(agent.pod);
  pod["hostNetwork"] = agent.needs.host_network;
  const auto* on_the_host = agent.needs.cluster_dns ? "ClusterFirstWithHostNet" : "Default";
  pod["dnsPolicy"] = agent.needs.host_network ? on_the_host : "ClusterFirst";
  pod["containers"].push_back(agent_container(agent));
  const auto inputs = mount_inputs(agent);
  for (auto row : fixed_part("hostMounts")) {
    if (bool_of(inputs, text_of(row, "writableIf"))) row.erase("readOnly");
    const auto input = row.contains("if") ? inputs.at(text_of(row, "if")) : Json(true);
    if (input.is_string() ? input.get<std::string>().empty() : input == false) continue;
    const auto path = row.value("path", input).get<std::string>();
    const auto use = add_host_volume(row, path, agent.paths.root, version, pod);
    if (text_of(row, "name") == "tpu-env-source") {
      add_tpu_env_copier(agent, use, pod);
    } else {
      pod["containers"][0]["volumeMounts"].push_back(use);
    }
  }
  for (const auto& image : agent.backend_images) add_backend_image(image, pod);
  if (!agent.certificate_secret.empty()) add_certificate(agent.certificate_secret, pod);
  return pod;
}

}  // namespace

std::string to_toml(const Json& table) {
  std::string text;
  append_table(table, "", text);
  return text;
}

std::string agent_toml(const AgentSpec& agent) {
  const auto& paths = agent.paths;
  auto config = agent.general;
  config.merge_patch({{"mode", agent.dra ? "dra" : "device-plugin"},
                      {"backend_dir", backend_dirs(agent)},
                      {"host_root", "/host"},
                      {"state_dir", paths.state},
                      {"cdi_dir", paths.cdi},
                      {"probe_dir", agent.needs.scratch()},
                      {"kubernetes", {{"kubelet_dir", paths.kubelet}}},
                      {"metrics", {{"listen", agent.listen}}},
                      {"labels", {{"feature_dir", "/features"}}},
                      {"backends", agent.backends}});
  if (!agent.dra || agent.needs.serves_gpus)
    config["kubernetes"]["device_plugins_dir"] = device_plugins_dir;
  if (!agent.certificate_secret.empty()) {
    config["metrics"].update({{"tls_certificate", fmt::format("{}/tls.crt", certificate_directory)},
                              {"tls_key", fmt::format("{}/tls.key", certificate_directory)},
                              {"authentication", "kubernetes"}});
  }
  return to_toml(config);
}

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
            {"updateStrategy",
             agent.update_strategy.empty() ? fixed_part("updateStrategy") : agent.update_strategy},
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
