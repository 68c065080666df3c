#include "core/cli/doctor/runtimes.hpp"

#include <array>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/cli/doctor/runtime_config.hpp"

namespace polydra::core {
namespace {

struct Traits {
  const char* name;
  const char* program;
  const char* config;
  std::array<const char*, 2> packages;
};

const Traits& traits_of(RuntimeKind kind) {
  static constexpr std::array<Traits, 4> all{
      {{"containerd", "containerd", "etc/containerd/config.toml", {"containerd", "containerd.io"}},
       {"CRI-O", "crio", "etc/crio", {"cri-o", "crio"}},
       {"Podman", "podman", "etc/containers/containers.conf", {"podman", "podman-static"}},
       {"Docker", "dockerd", "etc/docker/daemon.json", {"docker-ce", "docker.io"}}}};
  return all.at(static_cast<std::size_t>(kind));
}

// Errors are ignored, since processes exit and most of these files are optional or root-only.
std::string content_of(const fs::path& file) {
  try {
    return read_file(file, 64 * mib).value_or("");
  } catch (const Error&) {
    return "";
  }
}

/// The rest of the line that starts with `key`.
std::string field(const std::string& text, const std::string& key) {
  const auto start = text.find('\n' + key);
  if (start == std::string::npos) return "";
  const auto value = start + 1 + key.size();
  return std::string(trimmed(text.substr(value, text.find('\n', value) - value)));
}

std::time_t start_time(const fs::path& process) {
  constexpr std::size_t fields_after_name = 20;
  const auto stat = content_of(process / "stat");
  const auto fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  const auto boot = parse_int(field(content_of(process.parent_path() / "stat"), "btime"));
  if (!boot || fields.size() <= fields_after_name) return 0;
  return *boot + parse_int(fields[fields_after_name]).value_or(0) / ::sysconf(_SC_CLK_TCK);
}

std::vector<Daemon> daemons_named(const std::string& program, const fs::path& proc) {
  std::vector<Daemon> daemons;
  for (const auto& pid : list_directory(proc)) {
    if (!parse_int(pid) || trimmed(content_of(proc / pid / "comm")) != program) continue;
    // A process with several PIDs runs in a container, such as a node of kind.
    const auto status = content_of(proc / pid / "status");
    if (field(status, "NSpid:").find('\t') != std::string::npos) continue;
    Daemon daemon{split(content_of(proc / pid / "cmdline"), '\0'), start_time(proc / pid),
                  std::string(trimmed(content_of(proc / field(status, "PPid:") / "comm")))};
    const bool is_dockers =
        daemon.flag({"--config"}).value_or("").find("/run/docker/") != std::string::npos;
    if (!is_dockers && !daemon.arguments[0].empty()) daemons.push_back(std::move(daemon));
  }
  return daemons;
}

std::string packaged_version(const Traits& traits, const fs::path& host_root) {
  const auto status = '\n' + content_of(host_root / "var/lib/dpkg/status");
  for (const char* package : traits.packages) {
    const auto start = status.find(fmt::format("\nPackage: {}\n", package));
    if (start == std::string::npos) continue;
    const auto entry = status.substr(start, status.find("\n\n", start) - start);
    if (!field(entry, "Status:").ends_with(" installed")) continue;
    const auto version = field(entry, "Version:");
    const auto upstream = version.substr(version.find(':') + 1);
    return upstream.substr(0, upstream.find_first_of("+~-"));
  }
  return "";
}

bool listens_on(const Daemon& daemon, const fs::path& endpoint, const fs::path& host_root) {
  if (const auto address = daemon.flag({"--address", "-address", "-a"}))
    return normalized(*address) == endpoint;
  const auto file = containerd_file_of(daemon, host_root);
  try {
    const auto settings = stamp_of(under(host_root, file)) ? containerd_settings(host_root, file)
                                                           : ContainerdSettings();
    return normalized(settings.address) == endpoint;
  } catch (const Error&) {
    return false;  // Another runtime's unreadable file must not hide the kubelet's.
  }
}

void drop_unused_by_kubelet(std::vector<Daemon>& containerds, const fs::path& host_root) {
  if (containerds.size() < 2) return;
  const auto endpoint = kubelet_endpoint(host_root);
  auto chosen = containerds;
  // k3s has its kubelet within its own process, and starts a containerd only for that.
  std::erase_if(chosen, [&](const Daemon& daemon) {
    return endpoint ? !listens_on(daemon, *endpoint, host_root)
                    : !is_generated(containerd_file_of(daemon, host_root));
  });
  if (!chosen.empty()) containerds = std::move(chosen);
}

}  // namespace

const char* to_string(RuntimeKind kind) { return traits_of(kind).name; }

std::optional<std::string> Daemon::flag(std::initializer_list<std::string> names) const {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    for (const auto& name : names) {
      if (arguments[i] == name && i + 1 < arguments.size()) return arguments[i + 1];
      if (auto value = between(arguments[i], name + "=", "")) return value;
    }
  }
  return std::nullopt;
}

fs::path normalized(const fs::path& path) {
  const auto text = path.lexically_normal().string();
  return text.starts_with("/var/run/") ? text.substr(4) : text;
}

fs::path bundled_containerd_file(const fs::path& host_root) {
  const fs::path of_rke2 = "/var/lib/rancher/rke2/agent/etc/containerd/config.toml";
  return stamp_of(under(host_root, of_rke2))
             ? of_rke2
             : "/var/lib/rancher/k3s/agent/etc/containerd/config.toml";
}

fs::path containerd_file_of(const Daemon& daemon, const fs::path& host_root) {
  if (const auto named = daemon.containerd_config()) return "/" / fs::path(*named);
  // The containerd of k3s may show no arguments.
  return daemon.parent.starts_with("k3s") ? bundled_containerd_file(host_root)
                                          : "/etc/containerd/config.toml";
}

bool is_generated(const fs::path& containerd_file) {
  return containerd_file.native().ends_with("/agent/etc/containerd/config.toml");
}

std::optional<fs::path> kubelet_endpoint(const fs::path& host_root) {
  const auto kubelets = daemons_named("kubelet", host_root / "proc");
  if (kubelets.size() != 1) return std::nullopt;
  const auto& kubelet = kubelets[0];
  auto endpoint = kubelet.flag({"--container-runtime-endpoint"});
  try {
    if (!endpoint) {
      endpoint = configured_endpoint(host_root, kubelet.flag({"--config"}).value_or(""),
                                     kubelet.flag({"--config-dir"}).value_or(""));
    }
  } catch (const Error&) {
    return std::nullopt;  // Usually only root may read the kubelet's files.
  }
  return normalized(between(*endpoint, "unix://", "").value_or(*endpoint));
}

std::optional<Runtime> find_runtime(RuntimeKind kind, const fs::path& host_root) {
  const auto& traits = traits_of(kind);
  Runtime runtime{kind};
  if (kind != RuntimeKind::podman)
    runtime.daemons = daemons_named(traits.program, host_root / "proc");
  if (kind == RuntimeKind::containerd) drop_unused_by_kubelet(runtime.daemons, host_root);
  const auto packaged = fs::path("usr/bin") / traits.program;
  const bool has_local = stamp_of(host_root / "usr/local/bin" / traits.program).has_value();
  if (runtime.daemons.empty() && !has_local && !stamp_of(host_root / packaged) &&
      !stamp_of(host_root / traits.config)) {
    return std::nullopt;
  }
  // The package's version does not apply to a binary that was installed some other way.
  const bool runs_package =
      runtime.daemons.empty() ? !has_local : runtime.daemons[0].arguments[0] == "/" / packaged;
  if (runs_package) runtime.version = packaged_version(traits, host_root);
  return runtime;
}

}  // namespace polydra::core
