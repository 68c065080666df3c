#include "core/doctor/runtimes.hpp"

#include <algorithm>
#include <array>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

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

// Processes end, and most files here are optional or for root alone.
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
    // One with several ids runs in a container, such as a node of kind.
    if (field(content_of(proc / pid / "status"), "NSpid:").find('\t') != std::string::npos)
      continue;
    Daemon daemon{split(content_of(proc / pid / "cmdline"), '\0'), start_time(proc / pid)};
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

std::optional<Runtime> find_runtime(RuntimeKind kind, const fs::path& host_root) {
  const auto& traits = traits_of(kind);
  Runtime runtime{kind};
  if (kind != RuntimeKind::podman)
    runtime.daemons = daemons_named(traits.program, host_root / "proc");
  const auto packaged = fs::path("usr/bin") / traits.program;
  const bool has_local = stamp_of(host_root / "usr/local/bin" / traits.program).has_value();
  if (runtime.daemons.empty() && !has_local && !stamp_of(host_root / packaged) &&
      !stamp_of(host_root / traits.config)) {
    return std::nullopt;
  }
  // The package's version says nothing of a copy from elsewhere.
  const bool runs_package =
      runtime.daemons.empty() ? !has_local : runtime.daemons[0].arguments[0] == "/" / packaged;
  if (runs_package) runtime.version = packaged_version(traits, host_root);
  return runtime;
}

}  // namespace polydra::core
