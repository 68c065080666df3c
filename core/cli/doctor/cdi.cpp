// Checks that the container runtime will read the CDI specs that the agent writes.
#include "core/base/text.hpp"
#include "core/cli/doctor/checks.hpp"
#include "core/cli/doctor/runtime_config.hpp"
#include "core/cli/doctor/runtimes.hpp"

namespace polydra::core {
namespace {

using Release = std::pair<std::int64_t, std::int64_t>;

std::optional<Release> release_of(const std::string& version) {
  const auto parts = split(between(version, "v", "").value_or(version), '.');
  const auto major = parse_int(parts[0]);
  const auto minor = parts.size() > 1 ? parse_int(parts[1]) : std::nullopt;
  return major && minor ? std::optional(Release(*major, *minor)) : std::nullopt;
}

fs::path normalized_dir(const fs::path& directory) { return normalized(directory / ""); }

/// Decides from one runtime's version, flags and files whether it reads cdi_dir.
class RuntimeCheck {
 public:
  RuntimeCheck(const Config& config, Runtime runtime)
      : config_(config),
        runtime_(std::move(runtime)),
        daemon_(runtime_.daemons.empty() ? Daemon() : runtime_.daemons[0]),
        title_(trimmed(fmt::format("{} {}", to_string(runtime_.kind), runtime_.version))),
        release_(release_of(runtime_.version)) {}

  Finding run() {
    try {
      if (runtime_.daemons.size() > 1)
        throw Error("several are running, and doctor cannot tell which of them the kubelet uses");
      if (runtime_.kind == RuntimeKind::containerd) return check_containerd();
      if (runtime_.kind == RuntimeKind::docker) return check_docker();
      return runtime_.kind == RuntimeKind::crio ? check_crio() : check_podman();
    } catch (const Error& error) {
      return not_checked(title_ + ": " + error.what());
    }
  }

 private:
  [[nodiscard]] bool is_before(Release release) const { return release_ && *release_ < release; }

  [[nodiscard]] Finding too_old(std::string_view first) const {
    return failure(title_ + " has no CDI",
                   fmt::format("Upgrade {} to {} or later.", to_string(runtime_.kind), first));
  }

  /// Throws unless the file is visible, or the visible /etc proves that there is no such file.
  void require_visible(const fs::path& path) const {
    if (stamp_of(under(config_.host_root, path))) return;
    if (errno == ENOENT && stamp_of(config_.host_root / "etc/passwd") &&
        (!runtime_.daemons.empty() || find_runtime(runtime_.kind, config_.host_root))) {
      return;
    }
    // A node that has only the chart's agent has no polydra to run, so this names no command.
    throw Error(
        "{} is not visible under host_root {}, so see on the node that the runtime has CDI turned "
        "on and reads {}",
        path.native(), config_.host_root.native(), config_.cdi_dir.native());
  }

  void require_no_flag(std::initializer_list<std::string> names) const {
    if (daemon_.flag(names))
      throw Error("the runtime's command line overrides its configuration files");
  }

  [[nodiscard]] Finding check_spec_dirs(const CdiSettings& settings, std::string_view key) const {
    const auto directories =
        settings.spec_dirs.value_or(std::vector<std::string>{"/etc/cdi", "/var/run/cdi"});
    const auto own = normalized_dir(config_.cdi_dir);
    const bool read = std::ranges::any_of(directories, [&](const fs::path& directory) {
      return normalized_dir(directory) == own ||
             normalized_dir(under(config_.host_root, directory)) == own;
    });
    if (!read) {
      return failure(
          fmt::format("{} reads CDI specs from {}, but cdi_dir is {}", title_,
                      directories.empty() ? "nowhere" : join(directories, " and "),
                      config_.cdi_dir.native()),
          fmt::format(
              "Set cdi_dir to a directory that the runtime reads, or add cdi_dir to {} in {}.", key,
              settings.spec_dirs ? file_to_edit(settings.spec_dirs_in) : "its configuration"));
    }
    const auto started = daemon_.started;
    for (const auto& file : {settings.enabled ? settings.enabled_in : "",
                             settings.spec_dirs ? settings.spec_dirs_in : ""}) {
      constexpr std::time_t clock_tolerance = 2;
      const auto stamp = file.empty() ? std::nullopt : stamp_of(under(config_.host_root, file));
      if (started == 0 || !stamp || stamp->changed_ns / std::nano::den <= started + clock_tolerance)
        continue;
      return warning(
          fmt::format("{} is correct, but has changed since {} started", file.native(), title_),
          "If the change was about CDI, restart the runtime.");
    }
    return ok(fmt::format("{} reads CDI specs from {}", title_, config_.cdi_dir.native()));
  }

  [[nodiscard]] fs::path containerd_file() const {
    const auto& root = config_.host_root;
    // k3s and RKE2 use their bundled containerd, even if another is installed.
    if (runtime_.version.find("k3s") != std::string::npos && !daemon_.containerd_config())
      return bundled_containerd_file(root);
    return containerd_file_of(daemon_, root);
  }

  /// Names the file to edit, which for k3s and RKE2 is the template that `file` is generated from.
  [[nodiscard]] std::string file_to_edit(const fs::path& file) const {
    if (!is_generated(file)) return file.native();
    for (const char* name : {"config-v3.toml.tmpl", "config.toml.tmpl"}) {
      const auto source = file.parent_path() / name;
      if (stamp_of(under(config_.host_root, source)))
        return fmt::format("{} (the template of config.toml)", source.native());
    }
    const bool is_v3 = containerd_settings(config_.host_root, file).version >= 3;
    return fmt::format("a copy of {} named {} beside it (config.toml is rewritten at each start)",
                       file.native(), is_v3 ? "config-v3.toml.tmpl" : "config.toml.tmpl");
  }

  [[nodiscard]] const char* containerd_service() const {
    return is_generated(containerd_file()) ? "k3s or RKE2" : "containerd";
  }

  [[nodiscard]] Finding check_containerd() const {
    if (is_before({1, 7})) return too_old("1.7");
    const auto file = containerd_file();
    require_visible(file);
    const bool has_file = stamp_of(under(config_.host_root, file)).has_value();
    if (!has_file && daemon_.containerd_config()) throw SystemError("read", file.native(), ENOENT);
    const auto all =
        has_file ? containerd_settings(config_.host_root, file) : ContainerdSettings{.version = 2};
    if (!all.cri_disabled_in.empty()) {
      return failure(title_ + " has its CRI plugin disabled, so it cannot serve a kubelet",
                     fmt::format("Take cri out of disabled_plugins in {}, and restart {}.",
                                 file_to_edit(all.cri_disabled_in), containerd_service()));
    }
    const bool is_2_or_later = release_ ? !is_before({2, 0}) : all.version >= 3;
    const auto& settings = is_2_or_later ? all.from_2_0 : all.up_to_1_7;
    if (settings.enabled.value_or(is_2_or_later)) return check_spec_dirs(settings, "cdi_spec_dirs");

    const auto& place = settings.enabled_in.empty() ? file : settings.enabled_in;
    auto finding = failure(
        title_ + " has CDI turned off",
        fmt::format("In {}, {}set enable_cdi = true under [plugins.\"{}\"], and restart {}.",
                    file_to_edit(place), has_file ? "" : "write version = 2, ",
                    containerd_table(all.version), containerd_service()));
    if (!is_2_or_later && !settings.enabled && all.from_2_0.enabled == true && place != file) {
      finding.details.push_back(
          fmt::format("Before 2.0, that table in {} replaces the whole of the one in {}.",
                      place.native(), all.from_2_0.enabled_in.native()));
    }
    if (!release_ && !is_2_or_later && all.from_2_0.enabled.value_or(true)) {
      finding.outcome = Outcome::warning;
      finding.summary =
          "containerd has CDI turned off unless it is 2.0 or later, and its version is unknown";
    }
    return finding;
  }

  [[nodiscard]] Finding check_crio() const {
    require_no_flag({"--config", "-c", "--config-dir", "-d", "--cdi-spec-dirs"});
    require_visible("/etc/crio");
    return check_spec_dirs(crio_settings(config_.host_root), "cdi_spec_dirs");
  }

  [[nodiscard]] Finding check_podman() const {
    if (is_before({4, 1})) return too_old("4.1");
    // Releases before 5.5 ignore cdi_spec_dirs.
    const auto settings = is_before({5, 5}) ? CdiSettings() : podman_settings(config_.host_root);
    if (release_ == Release(5, 5) && !settings.spec_dirs &&
        normalized_dir(config_.cdi_dir) == "/run/cdi/") {
      return warning(title_ + " may read CDI specs from /etc/cdi alone, as some 5.5 releases do",
                     R"(Set cdi_spec_dirs = ["/etc/cdi", "/var/run/cdi"] under [engine] in )"
                     "/etc/containers/containers.conf.");
    }
    return check_spec_dirs(settings, "cdi_spec_dirs");
  }

  [[nodiscard]] Finding check_docker() const {
    if (is_before({25, 0})) return too_old("25.0");
    require_no_flag({"--feature", "--cdi-spec-dir"});
    const fs::path file = daemon_.flag({"--config-file"}).value_or("/etc/docker/daemon.json");
    require_visible(file);
    const auto settings = docker_settings(config_.host_root, file);
    if (settings.enabled.value_or(release_ && !is_before({28, 2})))
      return check_spec_dirs(settings, "cdi-spec-dirs");
    const auto fix = fmt::format(R"(In {}, set "features": {{"cdi": true}}, and restart Docker.)",
                                 file.native());
    if (release_ || settings.enabled) return failure(title_ + " has CDI turned off", fix);
    return warning(
        "Docker has CDI turned off unless it is 28.2 or later, and its version is unknown", fix);
  }

  const Config& config_;
  const Runtime runtime_;
  /// This has no arguments if the runtime is not running.
  const Daemon daemon_;
  const std::string title_;
  const std::optional<Release> release_;
};

std::vector<Runtime> found_among(std::initializer_list<RuntimeKind> kinds,
                                 const fs::path& host_root) {
  std::vector<Runtime> runtimes;
  for (const auto kind : kinds) {
    if (auto runtime = find_runtime(kind, host_root)) runtimes.push_back(std::move(*runtime));
  }
  return runtimes;
}

/// Returns the runtime that the Node or the kubelet's settings name, or else every candidate.
std::vector<Runtime> runtimes_in_use(const NodeFacts& facts) {
  using enum RuntimeKind;
  const auto& root = facts.config.host_root;
  if (facts.config.mode == Mode::standalone) return found_among({podman, docker}, root);
  const auto named = facts.cluster.node.value_or(NodeStatus()).runtime;
  if (named.empty()) {
    const auto socket = kubelet_endpoint(root).value_or("").filename();
    if (socket == "cri-dockerd.sock")
      throw Error(
          "the kubelet uses cri-dockerd, and doctor does not know whether that supports CDI");
    if (socket == "crio.sock") return found_among({crio}, root);
    if (socket == "containerd.sock") return found_among({containerd}, root);
    return found_among({containerd, crio}, root);
  }
  for (const auto& [scheme, kind] : {std::pair("containerd://", containerd), {"cri-o://", crio}}) {
    const auto version = between(named, scheme, "");
    if (!version) continue;
    auto runtime = find_runtime(kind, root).value_or(Runtime{kind});
    runtime.version = *version;
    return {runtime};
  }
  throw Error("the kubelet uses {}, and doctor does not know whether that supports CDI", named);
}

}  // namespace

Findings check_cdi(const NodeFacts& facts) {
  Findings findings;
  for (auto& runtime : runtimes_in_use(facts)) {
    findings.push_back(RuntimeCheck(facts.config, std::move(runtime)).run());
  }
  const bool as_plugin = facts.config.mode == Mode::device_plugin;
  for (auto& finding : findings) {
    if (finding.outcome != Outcome::failed) continue;
    // If one of several runtimes works, the others may be unused.
    if (as_plugin || count_of(Outcome::ok, findings) > 0) finding.outcome = Outcome::warning;
    if (!as_plugin) continue;
    finding.details.emplace_back(
        "A device plugin needs CDI only for hooks, and for mounts other than binds.");
  }
  const bool standalone = facts.config.mode == Mode::standalone;
  return or_else(findings,
                 not_checked(fmt::format("neither {} is visible under host_root {}",
                                         standalone ? "Podman nor Docker" : "containerd nor CRI-O",
                                         facts.config.host_root.native())));
}

}  // namespace polydra::core
