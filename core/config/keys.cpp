#include "core/config/keys.hpp"

#include <charconv>

#include "core/model/names.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

using Value = const GivenValue&;
using Name = const std::string&;

[[noreturn]] void refuse(Value value, Name name, std::string_view wanted) {
  throw Error("{}: {} must be {}, not {}", value.origin, name, wanted, quote(value.text));
}

std::string as_text(Value value, Name name) {
  return checked_value(value, OptionType::string, name);
}

fs::path as_path(Value value, Name name) {
  const auto text = as_text(value, name);
  if (text.empty() || text.starts_with('~')) refuse(value, name, "a path, written out");
  return fs::absolute(text).lexically_normal();
}

fs::path as_path_or(Value value, Name name, const fs::path& fallback) {
  return as_text(value, name).empty() ? fallback : as_path(value, name);
}

std::int64_t as_int(Value value, Name name, std::int64_t least, std::int64_t most) {
  const auto number = *parse_int(checked_value(value, OptionType::integer, name));
  if (number < least || number > most)
    refuse(value, name, fmt::format("from {} to {}", least, most));
  return number;
}

Duration as_seconds(Value value, Name name, std::int64_t least, std::int64_t most) {
  return std::chrono::seconds(as_int(value, name, least, most));
}

double as_rate(Value value, Name name) {
  const auto text = as_text(value, name);
  double rate = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), rate);
  const bool is_number = result.ec == std::errc() && result.ptr == text.data() + text.size();
  if (!is_number || !(rate == 0 || (rate >= 0.01 && rate <= 1e6))) {
    refuse(value, name, "0, or a number from 0.01 to 1000000");
  }
  return rate;
}

/// The position of the word among the choices, in any letter case.
std::size_t as_choice(Value value, Name name, const std::vector<std::string>& choices) {
  const auto word = lower_case(trimmed(as_text(value, name)));
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found == choices.end()) refuse(value, name, '"' + join(choices, "\" or \"") + '"');
  return found - choices.begin();
}

std::string as_node_name(Value value, Name name) {
  // The kubelet lowers a host name in the same way.
  auto node = lower_case(trimmed(as_text(value, name)));
  if (!is_dns_subdomain(node)) refuse(value, name, "the name of a Node, which is a DNS name");
  return node;
}

std::vector<fs::path> as_paths(Value value, Name name) {
  std::vector<fs::path> paths;
  for (const auto& item : split(as_text(value, name), ':')) {
    if (!item.empty()) paths.push_back(as_path({.text = item, .origin = value.origin}, name));
  }
  return paths;
}

std::optional<Endpoint> as_endpoint(Value value, Name name) {
  const auto text = as_text(value, name);
  if (text.empty()) return std::nullopt;
  const auto colon = text.rfind(':');
  const auto port = colon == std::string::npos ? 0 : parse_int(text.substr(colon + 1)).value_or(0);
  if (port < 1 || port > 65535) refuse(value, name, R"(like "127.0.0.1:9477", or "" for off)");
  const auto host = text.substr(0, colon);
  return Endpoint{host.empty() ? "0.0.0.0" : between(host, "[", "]").value_or(host),
                  static_cast<int>(port)};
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
         if (c.backend_dir.folders.empty()) refuse(v, n, "a path, written out");
       }},
      {"host_root", "/", "Where the machine's dev, sys, proc and etc are seen",
       [](Config& c, Value v, Name n) { c.host_root = as_path(v, n); }},
      {"state_dir", "/var/lib/polydra", "Where claims and device names are kept",
       [](Config& c, Value v, Name n) { c.state_dir = as_path(v, n); }},
      {"cdi_dir", "/var/run/cdi", "Where the container runtime reads CDI specs",
       [](Config& c, Value v, Name n) { c.cdi_dir = as_path(v, n); }, "cdi-root"},
      {"probe_dir", "",
       "A folder of this agent alone, where polydra probe reaches it; empty for off",
       [](Config& c, Value v, Name n) { c.probe_dir = as_path_or(v, n, {}); }},
      {"on_unhealthy", "taint", "taint keeps new pods off a bad device; evict also ends its pods",
       [](Config& c, Value v, Name n) {
         c.on_unhealthy = static_cast<OnUnhealthy>(as_choice(v, n, {"taint", "evict"}));
       }},
      {"log.level", "info", "debug, info, warning or error",
       [](Config& c, Value v, Name n) {
         c.log_level =
             static_cast<log::Level>(as_choice(v, n, {"debug", "info", "warning", "error"}));
       }},
      {"log.format", "text", "text or json",
       [](Config& c, Value v, Name n) {
         c.log_format = static_cast<log::Format>(as_choice(v, n, {"text", "json"}));
       },
       "logging-format"},
      {"kubernetes.kubeconfig", "", "By default KUBECONFIG, then the pod's service account",
       [](Config& c, Value v, Name n) { c.kubernetes.kubeconfigs = as_paths(v, n); }, "kubeconfig"},
      {"kubernetes.kubelet_dir", "/var/lib/kubelet", "The kubelet's root folder",
       [](Config& c, Value v, Name n) { c.kubernetes.kubelet_dir = as_path(v, n); }, "kubelet-dir"},
      {"kubernetes.registrar_dir", "", "By default plugins_registry, in the kubelet's folder",
       [](Config& c, Value v, Name n) {
         c.kubernetes.registrar_dir =
             as_path_or(v, n, c.kubernetes.kubelet_dir / "plugins_registry");
       },
       "kubelet-registrar-directory-path"},
      {"kubernetes.plugins_dir", "", "By default plugins, in the kubelet's folder",
       [](Config& c, Value v, Name n) {
         c.kubernetes.plugins_dir = as_path_or(v, n, c.kubernetes.kubelet_dir / "plugins");
       },
       "kubelet-plugins-directory-path"},
      {"kubernetes.device_plugins_dir", "", "By default device-plugins, in the kubelet's folder",
       [](Config& c, Value v, Name n) {
         c.kubernetes.device_plugins_dir =
             as_path_or(v, n, c.kubernetes.kubelet_dir / "device-plugins");
       }},
      {"kubernetes.claim_status", "true",
       "Whether to describe prepared devices in their claim's status",
       [](Config& c, Value v, Name n) {
         c.kubernetes.claim_status = checked_value(v, OptionType::boolean, n) == "true";
       }},
      {"kubernetes.api_qps", "0", "Most API requests a second; 0 leaves pacing to the server",
       [](Config& c, Value v, Name n) { c.kubernetes.api_qps = as_rate(v, n); }, "kube-api-qps"},
      {"kubernetes.api_burst", "10", "How many requests may exceed that rate at once",
       [](Config& c, Value v, Name n) { c.kubernetes.api_burst = as_int(v, n, 1, 1'000'000); },
       "kube-api-burst"},
      {"metrics.listen", "127.0.0.1:9477",
       "Serves the status page, probes and metrics; empty for off",
       [](Config& c, Value v, Name n) { c.listen = as_endpoint(v, n); }},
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

std::string flag_for(std::string_view name) {
  return lower_case(replaced(replaced(name, '.', '-'), '_', '-'));
}

std::string variable_for(std::string_view name) {
  return upper_case(replaced(flag_for(name), '-', '_'));
}

}  // namespace polydra::core
