#include "core/model/settings/keys.hpp"

#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/config/values.hpp"

namespace polydra::core {
namespace {

using Value = const GivenValue&;
using Name = const std::string&;

std::string as_node_name(Value value, Name name) {
  // The kubelet lowers a host name in the same way.
  auto node = lower_case(trimmed(as_text(value, name)));
  if (!is_dns_subdomain(node)) refuse(value, name, "the name of a Node, which is a DNS name");
  return node;
}

}  // namespace

const std::vector<Key>& general_keys() {
  static const std::vector<Key> keys{
      {"mode", "dra", "dra, device-plugin, or standalone for no Kubernetes",
       [](Config& c, Value v, Name n) {
         c.mode = static_cast<Mode>(as_choice(v, n, {"dra", "device-plugin", "standalone"}));
       }},
      {"node_name", "", "This Node's name; by default NODE_NAME, then the host name",
       [](Config& c, Value v, Name n) { c.node_name = as_node_name(v, n); }},
      {"backend_dir", "/usr/lib/dra-backends",
       "Where NAME.so is the backend NAME; several are joined by colons",
       [](Config& c, Value v, Name n) {
         c.backend_dir = {as_paths(v, n)};
         if (c.backend_dir.directories.empty()) refuse(v, n, "a path, written out");
       }},
      {"host_root", "/", "Where the machine's dev, sys, proc and etc are seen",
       [](Config& c, Value v, Name n) { c.host_root = as_path(v, n); }},
      {"state_dir", "/var/lib/polydra", "Where claims and device names are kept",
       [](Config& c, Value v, Name n) { c.state_dir = as_path(v, n); }},
      {"cdi_dir", "/var/run/cdi", "Where the container runtime reads CDI specs",
       [](Config& c, Value v, Name n) { c.cdi_dir = as_path(v, n); }, "cdi-root"},
      {"probe_dir", "",
       "A directory of this agent alone, where polydra probe reaches it; empty for off",
       [](Config& c, Value v, Name n) { c.probe_dir = as_path_or(v, n, {}); }},
      {"on_unhealthy", "taint", "taint keeps new pods off a bad device; evict also ends its pods",
       [](Config& c, Value v, Name n) {
         c.on_unhealthy = static_cast<OnUnhealthy>(as_choice(v, n, {"taint", "evict"}));
       }},
      {"log.level", "info", "debug, info, warning or error",
       [](Config& c, Value v, Name n) { c.log_level = as_log_level(v, n); }},
      {"log.format", "text", "text or json",
       [](Config& c, Value v, Name n) { c.log_format = as_log_format(v, n); }, "logging-format"},
      {"kubernetes.kubeconfig", "", "By default KUBECONFIG, then the pod's service account",
       [](Config& c, Value v, Name n) { c.kubernetes.kubeconfigs = as_paths(v, n); }, "kubeconfig"},
      {"kubernetes.kubelet_dir", "/var/lib/kubelet", "The kubelet's root directory",
       [](Config& c, Value v, Name n) { c.kubernetes.kubelet_dir = as_path(v, n); }, "kubelet-dir"},
      {"kubernetes.registrar_dir", "", "By default plugins_registry, in the kubelet's directory",
       [](Config& c, Value v, Name n) {
         c.kubernetes.registrar_dir =
             as_path_or(v, n, c.kubernetes.kubelet_dir / "plugins_registry");
       },
       "kubelet-registrar-directory-path"},
      {"kubernetes.plugins_dir", "", "By default plugins, in the kubelet's directory",
       [](Config& c, Value v, Name n) {
         c.kubernetes.plugins_dir = as_path_or(v, n, c.kubernetes.kubelet_dir / "plugins");
       },
       "kubelet-plugins-directory-path"},
      {"kubernetes.device_plugins_dir", "", "By default device-plugins, in the kubelet's directory",
       [](Config& c, Value v, Name n) {
         c.kubernetes.device_plugins_dir =
             as_path_or(v, n, c.kubernetes.kubelet_dir / "device-plugins");
       }},
      {"kubernetes.claim_status", "true",
       "Whether to describe prepared devices in their claim's status",
       [](Config& c, Value v, Name n) { c.kubernetes.claim_status = as_bool(v, n); }},
      {"kubernetes.api_qps", "0", "Most API requests a second; 0 leaves pacing to the server",
       [](Config& c, Value v, Name n) { c.kubernetes.api_qps = as_rate(v, n); }, "kube-api-qps"},
      {"kubernetes.api_burst", "10", "How many requests may exceed that rate at once",
       [](Config& c, Value v, Name n) { c.kubernetes.api_burst = as_int(v, n, 1, 1'000'000); },
       "kube-api-burst"},
      {"metrics.listen", "127.0.0.1:9477",
       "Serves the status page, probes and metrics; empty for off",
       [](Config& c, Value v, Name n) { c.listen = as_endpoint(v, n); }},
      {"metrics.tls_certificate", "", "A PEM file; with metrics.tls_key, that port serves TLS",
       [](Config& c, Value v, Name n) {
         c.metrics_security.tls_certificate = as_path_or(v, n, {});
       }},
      {"metrics.tls_key", "", "The PEM file of that certificate's private key",
       [](Config& c, Value v, Name n) { c.metrics_security.tls_key = as_path_or(v, n, {}); }},
      {"metrics.authentication", "none",
       "none, or kubernetes to ask for a token that may get /metrics",
       [](Config& c, Value v, Name n) {
         c.metrics_security.authentication =
             static_cast<Authentication>(as_choice(v, n, {"none", "kubernetes"}));
       }},
      {"metrics.interval_seconds", "10", "How often readings are collected; 0 for never",
       [](Config& c, Value v, Name n) { c.reading_interval = as_seconds(v, n, 0, 3600); }},
      {"labels.feature_dir", "", "By default Node Feature Discovery's features.d, under host_root",
       [](Config& c, Value v, Name n) {
         c.feature_dir =
             as_path_or(v, n, c.host_root / "etc/kubernetes/node-feature-discovery/features.d");
       }},
      {"timeouts.call_seconds", "10", "For a backend's calls, other than prepare and unprepare",
       [](Config& c, Value v, Name n) { c.timeouts.call = as_seconds(v, n, 1, 600); }},
      {"timeouts.prepare_seconds", "30",
       "Until the kubelet is answered; a backend is restarted after three times as long",
       [](Config& c, Value v, Name n) { c.timeouts.prepare = as_seconds(v, n, 1, 44); }},
      {"timeouts.unknown_seconds", "10",
       "How long a backend may be down before devices are tainted",
       [](Config& c, Value v, Name n) { c.timeouts.unknown_grace = as_seconds(v, n, 1, 3600); }},
  };
  return keys;
}

std::vector<std::string> general_key_names() {
  std::vector<std::string> names;
  for (const auto& key : general_keys()) names.push_back(key.name);
  return names;
}

}  // namespace polydra::core
