// Whether the container runtime will read the specs that the agent writes.
#include "core/base/text.hpp"
#include "core/cli/doctor/evidence.hpp"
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

fs::path plain(const fs::path& directory) { return plain_path(directory / ""); }

/// One runtime's answer.
class Verdict {
 public:
  Verdict(const Config& config, Runtime runtime)
      : config_(config),
        runtime_(std::move(runtime)),
        title_(trimmed(fmt::format("{} {}", to_string(runtime_.kind), runtime_.version))),
        release_(release_of(runtime_.version)) {}

  Finding reach() {
    try {
      if (runtime_.daemons.size() > 1)
        throw Error("several are running, and which of them the kubelet uses could not be told");
      if (runtime_.kind == RuntimeKind::containerd) return on_containerd();
      if (runtime_.kind == RuntimeKind::docker) return on_docker();
      return runtime_.kind == RuntimeKind::crio ? on_crio() : on_podman();
    } catch (const Error& error) {
      return unchecked(title_ + ": " + error.what());
    }
  }

 private:
  [[nodiscard]] bool is_before(Release release) const { return release_ && *release_ < release; }

  [[nodiscard]] Finding too_old(std::string_view first) const {
    return failure(title_ + " has no CDI",
                   fmt::format("Upgrade {} to {} or later.", to_string(runtime_.kind), first));
  }

  [[nodiscard]] std::optional<std::string> flag(std::initializer_list<std::string> names) const {
    return runtime_.daemons.empty() ? std::nullopt : runtime_.daemons[0].flag(names);
  }

  /// A missing file means the defaults only if the machine's own etc is in view.
  void require_sight_of(const fs::path& path) const {
    if (stamp_of(under(config_.host_root, path))) return;
    if (errno == ENOENT && stamp_of(config_.host_root / "etc/passwd") &&
        (!runtime_.daemons.empty() || installed_here())) {
      return;
    }
    throw Error("{} is not visible under host_root {}; run doctor on the node itself",
                path.native(), config_.host_root.native());
  }

  [[nodiscard]] bool installed_here() const {
    return find_runtime(runtime_.kind, config_.host_root).has_value();
  }

  void require_no_flag(std::initializer_list<std::string> names) const {
    if (flag(names)) throw Error("its command line overrides its files");
  }

  [[nodiscard]] Finding on_dirs(const CdiSettings& settings, std::string_view key) const {
    const auto directories =
        settings.spec_dirs.value_or(std::vector<std::string>{"/etc/cdi", "/var/run/cdi"});
    const auto own = plain(config_.cdi_dir);
    const bool read =
        std::any_of(directories.begin(), directories.end(), [&](const fs::path& directory) {
          return plain(directory) == own || plain(under(config_.host_root, directory)) == own;
        });
    if (!read) {
      return failure(
          fmt::format("{} reads CDI specs from {}, but cdi_dir is {}", title_,
                      directories.empty() ? "nowhere" : join(directories, " and "),
                      config_.cdi_dir.native()),
          fmt::format(
              "Set cdi_dir to a directory that it reads, or add that one to {} in {}.", key,
              settings.spec_dirs ? lasting_place(settings.spec_dirs_in) : "its configuration"));
    }
    const auto started = runtime_.daemons.empty() ? 0 : runtime_.daemons[0].started;
    for (const auto& file : {settings.enabled ? settings.enabled_in : "",
                             settings.spec_dirs ? settings.spec_dirs_in : ""}) {
      constexpr std::time_t imprecision = 2;
      const auto stamp = file.empty() ? std::nullopt : stamp_of(under(config_.host_root, file));
      if (started == 0 || !stamp || stamp->changed_ns / std::nano::den <= started + imprecision)
        continue;
      return warning(
          fmt::format("{} is right, but has changed since {} started", file.native(), title_),
          "If the change was about CDI, restart the runtime.");
    }
    return ok(fmt::format("{} reads CDI specs from {}", title_, config_.cdi_dir.native()));
  }

  [[nodiscard]] fs::path containerd_file() const {
    const auto& root = config_.host_root;
    // k3s and RKE2 bring their own, whatever else is installed.
    if (runtime_.version.find("k3s") != std::string::npos && !flag({"--config", "-config", "-c"}))
      return bundled_containerd_file(root);
    return containerd_file_of(runtime_.daemons.empty() ? Daemon() : runtime_.daemons[0], root);
  }

  /// Where a change to `file` lasts.
  [[nodiscard]] std::string lasting_place(const fs::path& file) const {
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

  [[nodiscard]] Finding on_containerd() const {
    if (is_before({1, 7})) return too_old("1.7");
    const auto file = containerd_file();
    require_sight_of(file);
    const bool has_file = stamp_of(under(config_.host_root, file)).has_value();
    if (!has_file && flag({"--config", "-config", "-c"}))
      throw SystemError("read", file.native(), ENOENT);
    const auto all =
        has_file ? containerd_settings(config_.host_root, file) : ContainerdSettings{.version = 2};
    if (!all.cri_disabled_in.empty()) {
      return failure(title_ + " has its CRI plugin disabled, so it cannot serve a kubelet",
                     fmt::format("Take cri out of disabled_plugins in {}, and restart {}.",
                                 lasting_place(all.cri_disabled_in), containerd_service()));
    }
    const bool known_new = release_ ? !is_before({2, 0}) : all.version >= 3;
    const auto& settings = known_new ? all.from_2_0 : all.up_to_1_7;
    if (settings.enabled.value_or(known_new)) return on_dirs(settings, "cdi_spec_dirs");

    const auto& place = settings.enabled_in.empty() ? file : settings.enabled_in;
    auto finding = failure(
        title_ + " has CDI turned off",
        fmt::format("In {}, {}set enable_cdi = true under [plugins.\"{}\"], and restart {}.",
                    lasting_place(place), has_file ? "" : "write version = 2, ",
                    containerd_table(all.version), containerd_service()));
    if (!known_new && !settings.enabled && all.from_2_0.enabled == true && place != file) {
      finding.details.push_back(
          fmt::format("Before 2.0, that table in {} replaces the whole of the one in {}.",
                      place.native(), all.from_2_0.enabled_in.native()));
    }
    if (!release_ && !known_new && all.from_2_0.enabled.value_or(true)) {
      finding.outcome = Outcome::warning;
      finding.summary =
          "containerd has CDI turned off unless it is 2.0 or later, which could not be told";
    }
    return finding;
  }

  [[nodiscard]] Finding on_crio() const {
    require_no_flag({"--config", "-c", "--config-dir", "-d", "--cdi-spec-dirs"});
    require_sight_of("/etc/crio");
    return on_dirs(crio_settings(config_.host_root), "cdi_spec_dirs");
  }

  [[nodiscard]] Finding on_podman() const {
    if (is_before({4, 1})) return too_old("4.1");
    // Earlier releases ignore the key.
    const auto settings = is_before({5, 5}) ? CdiSettings() : podman_settings(config_.host_root);
    if (release_ == Release(5, 5) && !settings.spec_dirs && plain(config_.cdi_dir) == "/run/cdi/") {
      return warning(title_ + " is of a series that has read CDI specs from /etc/cdi alone",
                     R"(Set cdi_spec_dirs = ["/etc/cdi", "/var/run/cdi"] under [engine] in )"
                     "/etc/containers/containers.conf.");
    }
    return on_dirs(settings, "cdi_spec_dirs");
  }

  [[nodiscard]] Finding on_docker() const {
    if (is_before({25, 0})) return too_old("25.0");
    require_no_flag({"--feature", "--cdi-spec-dir"});
    const fs::path file = flag({"--config-file"}).value_or("/etc/docker/daemon.json");
    require_sight_of(file);
    const auto settings = docker_settings(config_.host_root, file);
    if (settings.enabled.value_or(release_ && !is_before({28, 2})))
      return on_dirs(settings, "cdi-spec-dirs");
    const auto fix = fmt::format(R"(In {}, set "features": {{"cdi": true}}, and restart Docker.)",
                                 file.native());
    if (release_ || settings.enabled) return failure(title_ + " has CDI turned off", fix);
    return warning("Docker has CDI turned off unless it is 28.2 or later, which could not be told",
                   fix);
  }

  const Config& config_;
  const Runtime runtime_;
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

/// The one that the kubelet uses, if it or the Node tells; otherwise each that could serve.
std::vector<Runtime> runtimes_in_use(const Evidence& evidence) {
  using enum RuntimeKind;
  const auto& root = evidence.config.host_root;
  if (evidence.config.mode == Mode::standalone) return found_among({podman, docker}, root);
  const auto named = evidence.cluster.node.value_or(NodeStatus()).runtime;
  if (named.empty()) {
    const auto socket = kubelet_endpoint(root).value_or("").filename();
    if (socket == "cri-dockerd.sock")
      throw Error("the kubelet uses cri-dockerd, whose support for CDI doctor does not know");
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
  throw Error("the kubelet uses {}, whose support for CDI doctor does not know", named);
}

}  // namespace

Findings check_cdi(const Evidence& evidence) {
  Findings findings;
  for (auto& runtime : runtimes_in_use(evidence)) {
    findings.push_back(Verdict(evidence.config, std::move(runtime)).reach());
  }
  const bool as_plugin = evidence.config.mode == Mode::device_plugin;
  for (auto& finding : findings) {
    if (finding.outcome != Outcome::failed) continue;
    // Where one of several works, the others may simply be unused.
    if (as_plugin || count_of(Outcome::ok, findings) > 0) finding.outcome = Outcome::warning;
    if (!as_plugin) continue;
    finding.details.emplace_back(
        "A device plugin needs CDI only for hooks, and for mounts other than binds.");
  }
  const bool standalone = evidence.config.mode == Mode::standalone;
  return or_else(findings,
                 unchecked(fmt::format("neither {} is visible under host_root {}",
                                       standalone ? "Podman nor Docker" : "containerd nor CRI-O",
                                       evidence.config.host_root.native())));
}

}  // namespace polydra::core
