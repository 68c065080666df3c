#include "controller/configs/agent_spec.hpp"

#include <set>

#include "controller/configs/accelerator_config.hpp"
#include "core/base/files.hpp"
#include "core/base/names.hpp"

namespace polydra::controller {
namespace {

std::string text_or(const Json& object, std::string_view key, const std::string& fallback) {
  return member(object, key).is_string() ? text_of(object, key) : fallback;
}

std::string cleaned(const std::string& path) {
  auto clean = core::fs::path(path).lexically_normal().native();
  if (clean.size() > 1 && clean.back() == '/') clean.pop_back();
  return clean;
}

/// Those of the keys that the spec has, laid over `usual`. Each replaces its default whole.
Json picked(const Json& spec, std::initializer_list<const char*> keys, Json usual) {
  for (const char* key : keys) {
    if (spec.contains(key)) usual[key] = spec[key];
  }
  return usual;
}

HostPaths parse_host_paths(const Json& json) {
  const auto path = [&](const char* key, const char* usual) {
    return cleaned(text_or(json, key, usual));
  };
  return {path("kubelet", "/var/lib/kubelet"),
          path("state", "/var/lib/polydra"),
          path("cdi", "/var/run/cdi"),
          path("backends", "/usr/lib/dra-backends"),
          path("features", "/etc/kubernetes/node-feature-discovery/features.d"),
          path("root", "/"),
          bool_of(json, "createTpuDirectories", true)};
}

void add_tpu_needs(const Json& spec, Json& tpu, Needs& needs) {
  const bool enabled = bool_of(tpu, "enabled");
  needs.tunes_network = enabled && bool_of(tpu, "tune_network", true);
  needs.host_network = bool_of(spec, "hostNetwork", needs.tunes_network);
  if (!needs.host_network) {
    if (enabled && bool_of(tpu, "tune_network")) {
      throw InvalidSpec(
          "hostNetwork is false, but backends.tpu.tune_network works only on the host's network; "
          "leave one of them unset");
    }
    tpu["tune_network"] = needs.tunes_network = false;
  }
  if (!enabled) return;
  needs.tunes_modules = needs.tunes_network || bool_of(tpu, "allow_unsafe_interrupts", true);
  needs.tpu_env_file = cleaned(text_or(tpu, "env_file", "/etc/tpu/tpu-env"));
  needs.tpu_logs = cleaned(text_or(tpu, "log_dir", "/tmp/tpu_logs"));
  const auto env_directory = core::fs::path(needs.tpu_env_file).parent_path();
  if (!env_directory.is_absolute() || env_directory == "/" || needs.tpu_logs == "/" ||
      needs.tpu_logs == "/tmp") {
    throw InvalidSpec(
        "backends.tpu.env_file and log_dir each need a directory of their own, since it is mounted "
        "from the node");
  }
}

bool names_a_host(std::string_view address) {
  const auto host = address.substr(0, address.rfind(':'));
  return core::is_dns_subdomain(host) && host.front() >= 'a' && host != "localhost" &&
         host != "unix";
}

bool runs_gpu_backend(const Json& spec, const char* backend) {
  return bool_of(member(member(spec, "backends"), backend), "enabled") &&
         !brings_own_backend(spec, backend);
}

void add_gpu_needs(const Json& spec, const Json& backends, Needs& needs) {
  const bool has_amd = runs_gpu_backend(spec, "amd");
  needs.sees_root = runs_gpu_backend(spec, "nvidia");
  needs.serves_gpus = has_amd || needs.sees_root;
  needs.partitions_gpus = has_amd && bool_of(member(backends, "amd"), "partition_on_demand");
  if (!needs.sees_root) return;
  needs.hook_dir = cleaned(text_of(member(backends, "nvidia"), "hook_dir"));
  if (!needs.hook_dir.empty() && (needs.hook_dir.front() != '/' || needs.hook_dir == "/")) {
    throw InvalidSpec(
        "backends.nvidia.hook_dir needs the absolute path of a directory of its own, since it is "
        "mounted from the node");
  }
}

Needs needs_of(const Json& spec, Json& backends) {
  Needs needs;
  add_tpu_needs(spec, backends["tpu"], needs);
  add_gpu_needs(spec, backends, needs);
  const auto& tt = backends["tt"];
  needs.resets_chips = bool_of(tt, "enabled") && text_or(tt, "reset", "never") != "never";
  TextMap addresses{{"TT_FABRIC_ADDRESS", text_of(tt, "fabric_address")},
                    {"TT_FABRIC_CONTROLLER_ADDRESS", text_of(tt, "fabric_controller_address")}};
  for (const auto& variable : items_of(spec, "env")) {
    if (const auto name = text_of(variable, "name"); addresses.contains(name))
      addresses[name] = text_of(variable, "value");
  }
  for (const auto& address : addresses)
    needs.cluster_dns |= bool_of(tt, "enabled") && names_a_host(address.second);
  // Only a privileged container may open a device node that it was not allocated.
  needs.privileged = bool_of(spec, "privileged", needs.resets_chips || needs.serves_gpus);
  if (const auto& fake = backends["fake"]; bool_of(fake, "enabled"))
    needs.fake_control = text_or(fake, "control_dir", "/run/polydra/fake");
  return needs;
}

std::map<std::string, ClassSpec> classes_in(const Json& spec, const Json& backends) {
  const auto& json = member(spec, "deviceClasses");
  std::map<std::string, ClassSpec> classes;
  for (const auto& backend : backends.items()) {
    if (!bool_of(json, "create", true) || !bool_of(backend.value(), "enabled")) continue;
    for (const auto& one : classes_of_backend(spec, backend.key())) classes[one.name] = one;
  }
  for (const auto& extra : items_of(json, "extra"))
    classes[text_of(extra, "name")] = parse_class(extra);
  if (!bool_of(json, "extendedResources", true)) {
    for (auto& one : classes) one.second.extended_resource.clear();
  }
  return classes;
}

std::string listen_address(const Json& metrics) {
  const auto address = text_or(metrics, "address", "0.0.0.0");
  const bool is_ipv6 = address.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? "[" + address + "]" : address,
                     int_of(metrics, "port").value_or(9477));
}

void refuse_if(bool contradicts, std::string_view field, std::string_view need,
               std::string_view fix = "remove it") {
  if (!contradicts) return;
  throw InvalidSpec("{} needs {}, which a hardened release does not give; {}", field, need, fix);
}

bool names_loopback(std::string_view address) {
  return address.starts_with("localhost:") || address.starts_with("127.") ||
         address.starts_with("[::1]:");
}

/// Applies the spec's `hardened`, which only configs.defaults can supply: the CRD has no such
/// field, so a config cannot opt out. Throws InvalidSpec at a field that contradicts it.
void harden(const Json& spec, AgentSpec& agent) {
  const auto& hardened = member(spec, "hardened");
  agent.certificate_secret = text_of(hardened, "certificateSecret");
  if (agent.certificate_secret.empty())
    throw InvalidSpec("the controller's configs.defaults has hardened, but no certificateSecret");

  refuse_if(bool_of(spec, "hostNetwork"), "hostNetwork", "the host's network");
  refuse_if(bool_of(spec, "privileged"), "privileged", "a privileged container");
  for (const char* backend : gpu_backends) {
    refuse_if(runs_gpu_backend(spec, backend), fmt::format("backends.{}.enabled", backend),
              "a privileged container", "remove it, and serve those nodes from a second release");
  }
  auto& tpu = agent.backends["tpu"];
  for (const std::string key : {"tune_network", "allow_unsafe_interrupts"}) {
    refuse_if(bool_of(tpu, "enabled") && bool_of(tpu, key), "backends.tpu." + key,
              "writable kernel settings", "remove it, and make the setting on the nodes");
    tpu[key] = false;
  }
  if (const auto& tt = agent.backends["tt"]; bool_of(tt, "enabled")) {
    const auto reset = text_of(tt, "reset");
    refuse_if(!reset.empty() && reset != "never", "backends.tt.reset", "a privileged container");
    refuse_if(names_loopback(text_of(tt, "fabric_address")),
              "a loopback address in backends.tt.fabric_address", "the host's network",
              "remove it, and set TT_FABRIC_ADDRESS to $(NODE_IP):PORT in env");
  }
  for (const auto& variable : items_of(spec, "env")) {
    const auto name = text_of(variable, "name");
    if (name == "POLYDRA_METRICS_AUTHENTICATION" || name.starts_with("POLYDRA_METRICS_TLS_")) {
      throw InvalidSpec(
          "env sets {}, which would override how a hardened release protects the metrics port; "
          "remove it",
          name);
    }
  }
  for (const auto& [key, value] : text_map_of(hardened, "podSelector")) {
    const auto given = agent.pod_labels.try_emplace(key, value).first;
    if (given->second != value) {
      throw InvalidSpec(
          "podLabels changes {}, by which the hardened release's NetworkPolicy finds its agents; "
          "remove it",
          key);
    }
  }
}

/// Keeps the pod off nodes that cannot run its image, as the chart's _images.tpl does.
void require_architecture(const Json& spec, Json& pod) {
  constexpr const char* label = "kubernetes.io/arch";
  if (const auto only = text_of(spec, "imageArchitecture"); !only.empty()) {
    pod["nodeSelector"].emplace(label, only);
    return;
  }
  const auto architectures = texts_of(spec, "imageArchitectures");
  if (architectures.empty()) return;
  const Json needed{{"key", label}, {"operator", "In"}, {"values", architectures}};
  auto& terms = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                   ["nodeSelectorTerms"];
  // A node needs to meet only one term. An empty term selects no node, and must stay so.
  for (auto& term : terms) {
    if (!items_of(term, "matchExpressions").empty() || !items_of(term, "matchFields").empty())
      term["matchExpressions"].push_back(needed);
  }
  if (terms.empty()) terms[0]["matchExpressions"].push_back(needed);
}

}  // namespace

Json defaults_for(const Json& spec, Json defaults) {
  if (spec.contains("image") && spec["image"] != member(defaults, "image")) {
    defaults.merge_patch({{"imageArchitecture", nullptr},
                          {"imageArchitectures", nullptr},
                          {"hostPaths", {{"createTpuDirectories", nullptr}}}});
  }
  return defaults;
}

AgentSpec parse_agent_spec(const Json& spec) {
  if (text_of(spec, "image").empty())
    throw InvalidSpec("image is not set, and the controller has no default in configs.defaults");
  for (const auto& variable : items_of(spec, "env")) {
    if (const auto name = text_of(variable, "name"); name == "NODE_NAME" || name == "NODE_IP")
      throw InvalidSpec("env sets {}, which the agent's pod has already", name);
  }
  std::set<std::string> secrets;
  for (const auto& secret : items_of(spec, "imagePullSecrets")) {
    if (const auto name = text_of(secret, "name"); !secrets.insert(name).second)
      throw InvalidSpec("imagePullSecrets has {} twice; remove one", quote(name));
  }
  AgentSpec agent{
      .dra = text_or(spec, "mode", "dra") == "dra",
      .backends = complete_backends(spec),
      .general = members_of(spec, "config"),
      .listen = listen_address(member(spec, "metrics")),
      .paths = parse_host_paths(member(spec, "hostPaths")),
      .pod_labels = text_map_of(spec, "podLabels"),
      .pod_annotations = text_map_of(spec, "podAnnotations"),
      // Accelerator nodes are usually tainted, and pods with claims cannot end without their agent.
      .pod = picked(spec,
                    {"nodeSelector", "affinity", "tolerations", "priorityClassName",
                     "imagePullSecrets", "serviceAccountName"},
                    {{"tolerations", {{{"operator", "Exists"}}}},
                     {"priorityClassName", "system-node-critical"}}),
      .container = picked(spec, {"image", "imagePullPolicy", "resources", "env"},
                          {{"imagePullPolicy", "IfNotPresent"},
                           {"resources", {{"limits", {{"memory", "512Mi"}}}}}}),
      .update_strategy = member(spec, "updateStrategy")};
  // An absent request would be as large as its limit.
  auto requests = zero_requests();
  requests.update(members_of(agent.container["resources"], "requests"));
  agent.container["resources"]["requests"] = requests;
  require_architecture(spec, agent.pod);
  const bool hardened = spec.contains("hardened");
  if (hardened) harden(spec, agent);
  agent.needs = needs_of(spec, agent.backends);
  agent.needs.shares_tmp = !hardened && !agent.paths.creates_tpu_directories &&
                           !agent.needs.tpu_logs.empty() &&
                           !agent.backends["tpu"].contains("log_dir");
  if (agent.dra) agent.classes = classes_in(spec, agent.backends);
  for (const auto& one : items_of(spec, "backendImages")) {
    agent.backend_images.push_back({text_of(one, "name"), text_of(one, "image"),
                                    cleaned(text_or(one, "path", "/usr/lib/dra-backends")),
                                    text_of(one, "pullPolicy")});
  }
  return agent;
}

}  // namespace polydra::controller
