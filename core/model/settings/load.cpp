#include "core/model/settings/load.hpp"

#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/process.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

std::string as_node_name(const GivenValue& value, const std::string& name) {
  // The kubelet puts a host name in lower case too.
  auto node = lower_case(trimmed(as_text(value, name)));
  if (!is_dns_subdomain(node)) refuse(value, name, "the name of a Node, which is a DNS name");
  return node;
}

BackendDirs as_backend_dirs(const GivenValue& value, const std::string& name) {
  BackendDirs places{as_paths(value, name)};
  if (places.directories.empty()) refuse(value, name, "a path, written out");
  return places;
}

/// For a path whose default lies under `parent`, which an earlier setting stores.
Setting::Apply by_default_under(fs::path& target, const fs::path& parent, const char* child) {
  return [&target, &parent, child](const GivenValue& value, const std::string& name) {
    target = as_path_or(value, name, parent / child);
  };
}

Settings node_settings(Config& config) {
  return {
      {"mode", "dra", "dra, device-plugin, or standalone for no Kubernetes",
       choice_in(config.mode, {"dra", "device-plugin", "standalone"})},
      {"node_name", "", "This Node's name; by default NODE_NAME, then the host name",
       stored_in(config.node_name, as_node_name), "", "NODE_NAME"},
      {"backend_dir", "/usr/lib/dra-backends",
       "Where NAME.so is the backend NAME; several are joined by colons",
       stored_in(config.backend_dir, as_backend_dirs)},
      {"host_root", "/", "Where the machine's dev, sys, proc and etc are seen",
       stored_in(config.host_root, as_path)},
      {"state_dir", "/var/lib/polydra", "Where claims and device names are kept",
       stored_in(config.state_dir, as_path)},
      {"cdi_dir", "/var/run/cdi", "Where the container runtime reads CDI specs",
       stored_in(config.cdi_dir, as_path), "cdi-root"},
      {"probe_dir", "",
       "A directory of this agent alone, where polydra probe reaches it; empty for off",
       stored_in(config.probe_dir, as_path_or, fs::path())},
      {"on_unhealthy", "taint", "taint keeps new pods off a bad device; evict also ends its pods",
       choice_in(config.on_unhealthy, {"taint", "evict"})},
  };
}

Settings kubernetes_settings(KubernetesConfig& config) {
  return {
      kubeconfig_setting(config.kubeconfigs),
      {"kubernetes.kubelet_dir", "/var/lib/kubelet", "The kubelet's root directory",
       stored_in(config.kubelet_dir, as_path), "kubelet-dir"},
      {"kubernetes.registrar_dir", "", "By default plugins_registry, in the kubelet's directory",
       by_default_under(config.registrar_dir, config.kubelet_dir, "plugins_registry"),
       "kubelet-registrar-directory-path"},
      {"kubernetes.plugins_dir", "", "By default plugins, in the kubelet's directory",
       by_default_under(config.plugins_dir, config.kubelet_dir, "plugins"),
       "kubelet-plugins-directory-path"},
      {"kubernetes.device_plugins_dir", "", "By default device-plugins, in the kubelet's directory",
       by_default_under(config.device_plugins_dir, config.kubelet_dir, "device-plugins")},
      bool_setting("kubernetes.claim_status", true,
                   "Whether to describe prepared devices in their claim's status",
                   config.claim_status),
      bool_setting("kubernetes.device_metadata", true,
                   "Whether a claim's containers get files with its devices' attributes",
                   config.device_metadata),
      {"kubernetes.api_qps", "0", "Most API requests a second; 0 leaves pacing to the server",
       stored_in(config.api_qps, as_rate), "kube-api-qps"},
      {"kubernetes.api_burst", "10", "How many requests may exceed that rate at once",
       stored_in(config.api_burst, as_int, 1, 1'000'000), "kube-api-burst"},
  };
}

Settings status_settings(Config& config) {
  return concatenated(
      {{{"metrics.listen", "127.0.0.1:9477",
         "Serves the status page, probes and metrics; empty for off",
         stored_in(config.listen, as_endpoint)}},
       metrics_security_settings(config.metrics_security),
       {{"metrics.interval_seconds", "10", "How often readings are collected; 0 for never",
         stored_in(config.reading_interval, as_seconds, 0, 3600)},
        {"labels.feature_dir", "",
         "By default Node Feature Discovery's features.d, under host_root",
         by_default_under(config.feature_dir, config.host_root,
                          "etc/kubernetes/node-feature-discovery/features.d")}}});
}

Settings timeout_settings(Timeouts& timeouts) {
  return {
      {"timeouts.call_seconds", "10", "For a backend's calls, other than prepare and unprepare",
       stored_in(timeouts.call, as_seconds, 1, 600)},
      {"timeouts.prepare_seconds", "30",
       "Until the kubelet is answered; a backend is restarted after three times as long",
       stored_in(timeouts.prepare, as_seconds, 1, 44)},
      {"timeouts.unknown_seconds", "10",
       "How long a backend may be down before devices are tainted",
       stored_in(timeouts.unknown_grace, as_seconds, 1, 3600)},
  };
}

constexpr const char* default_config_file = "/etc/polydra/config.toml";

GivenConfig read_config_files(const std::optional<std::string>& named) {
  const fs::path file = named.value_or(default_config_file);
  const auto keys = names_of(general_keys());
  GivenConfig given;
  const auto content =
      named ? read_required_file(file, max_config_size) : read_file(file, max_config_size);
  if (content) read_toml(*content, file, keys, given);
  const auto drop_ins = file.parent_path() / "conf.d";
  for (const auto& name : list_directory(drop_ins)) {
    if (name.starts_with('.') || !name.ends_with(".toml")) continue;
    read_toml(read_required_file(drop_ins / name, max_config_size), drop_ins / name, keys, given);
  }
  return given;
}

GivenValues parse_backend_flags(const std::vector<std::string>& words) {
  GivenValues flags;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto& word = words[i];
    if (!word.starts_with("--"))
      throw UsageError("unexpected argument {}; see --help", quote(word));
    const auto equals = word.find('=');
    const auto flag = word.substr(0, equals);
    GivenValue value{GivenValue::Shape::other, "left without a value", {}, "the flag " + flag};
    if (equals != std::string::npos) {
      value = {.text = word.substr(equals + 1), .origin = value.origin};
    } else if (i + 1 < words.size() && !words[i + 1].starts_with("--")) {
      value = {.text = words[++i], .origin = value.origin};
    }
    flags[flag.substr(2)] = value;
  }
  return flags;
}

}  // namespace

Settings settings_of(Config& config) {
  auto settings = concatenated({node_settings(config),
                                log_settings(config.log_level, config.log_format, "logging-format"),
                                kubernetes_settings(config.kubernetes), status_settings(config),
                                timeout_settings(config.timeouts)});
  // The aliases are the flags of drivers built on the Kubernetes example, and each has a variable.
  for (auto& setting : settings) {
    if (setting.ambient_variable.empty()) setting.alias_variable = variable_for(setting.alias);
  }
  return settings;
}

const Settings& general_keys() {
  static Config unused;
  static const auto settings = settings_of(unused);
  return settings;
}

Config load_config(const CommandLine& command_line) {
  auto files = read_config_files(command_line.config_file);
  if (!environment_variable("NODE_NAME"))
    files.general.try_emplace("node_name",
                              GivenValue{.text = host_name(), .origin = "the host name"});
  Config config{.backends = std::move(files.backends)};
  config.effective =
      apply_settings(settings_of(config), "POLYDRA_", files.general, command_line.general);
  config.backend_flags = parse_backend_flags(command_line.other);
  return config;
}

}  // namespace polydra::core
