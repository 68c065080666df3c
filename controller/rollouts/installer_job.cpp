#include "controller/rollouts/installer_job.hpp"

#include "core/base/names.hpp"

namespace polydra::controller {
namespace {

constexpr std::int64_t kept_for_seconds = 86'400;

Json installer_container(const char* name, Json container, const Installer& installer) {
  auto env = Json::array(
      {{{"name", "NODE_NAME"}, {"valueFrom", {{"fieldRef", {{"fieldPath", "spec.nodeName"}}}}}},
       {{"name", "TARGET_VERSION"}, {"value", installer.version}}});
  for (const auto& variable : items_of(container, "env")) env.push_back(variable);
  container["name"] = name;
  container["env"] = env;
  container["terminationMessagePolicy"] = "FallbackToLogsOnError";
  for (std::size_t i = 0; i < installer.mounts.size(); ++i) {
    const auto& mount = installer.mounts[i];
    container["volumeMounts"].push_back({{"name", fmt::format("mount-{}", i)},
                                         {"mountPath", mount.at},
                                         {"readOnly", mount.read_only}});
  }
  return container;
}

Json installer_pod(const RolloutSpec& spec, const Installer& installer, const Node& node,
                   bool is_check) {
  auto main = installer_container(is_check ? "check" : "installer", installer.container, installer);
  Json pod{{"nodeName", node.meta.name},
           {"restartPolicy", "Never"},
           {"tolerations", {{{"operator", "Exists"}}}},
           // So that a full node takes it, and does not evict it halfway.
           {"priorityClassName", "system-node-critical"},
           {"automountServiceAccountToken", false},
           {"enableServiceLinks", false},
           {"imagePullSecrets", spec.pull_secrets}};
  if (is_check) {
    main["command"] = installer.host_check;
    main.erase("args");
    main["securityContext"]["seLinuxOptions"]["type"] = "spc_t";
  } else {
    main["securityContext"]["privileged"] = true;
    pod["hostPID"] = installer.host_pid;
    pod["hostNetwork"] = installer.host_network;
    if (!installer.init.is_null())
      pod["initContainers"].push_back(installer_container("init", installer.init, installer));
  }
  pod["containers"].push_back(main);
  for (std::size_t i = 0; i < installer.mounts.size(); ++i) {
    const auto& mount = installer.mounts[i];
    auto& volume = pod["volumes"].emplace_back(Json{{"name", fmt::format("mount-{}", i)}});
    if (mount.host_path.empty()) {
      volume["emptyDir"] = Json::object();
    } else {
      volume["hostPath"] = {{"path", mount.host_path},
                            {"type", mount.created ? "DirectoryOrCreate" : ""}};
    }
  }
  return pod;
}

std::string container_failure(const Json& status) {
  const auto& waiting = member(member(status, "state"), "waiting");
  if (!text_of(waiting, "message").empty()) return text_of(waiting, "message");
  const auto& ended = member(member(status, "state"), "terminated");
  const auto code = int_of(ended, "exitCode").value_or(0);
  if (code == 0) return "";
  const auto lines = core::split(core::trimmed(text_of(ended, "message")), '\n');
  return fmt::format("exit status {}{}", code,
                     lines.empty() || lines.back().empty() ? "" : ", after " + quote(lines.back()));
}

}  // namespace

std::optional<InstallerJob> InstallerJob::parse(const Json& object) {
  if (is_condition_true(object, "Complete")) return {{State::succeeded}};
  if (!is_condition_true(object, "Failed")) return InstallerJob();
  const auto& failure = condition_of(object, "Failed");
  return {
      {text_of(failure, "reason") == "PodFailurePolicy" ? State::not_host_managed : State::failed,
       text_of(failure, "message")}};
}

std::string new_job_name(const Node& node, Phase phase, Part part) {
  const auto stem = fmt::format("polydra-{}-{}", phase == Phase::checking ? "check" : name_of(part),
                                node.meta.name);
  return core::with_digest(core::to_dns_label(stem.substr(0, 44)),
                           node.meta.uid + node.meta.version.text);
}

// It has no owner, so that deleting the config does not end an installer halfway.
Json job_manifest(const AcceleratorConfig& config, const RolloutSpec& spec, const Node& node,
                  const Progress& progress, const std::string& namespace_name) {
  const bool is_check = progress.phase == Phase::checking;
  const TextMap labels{{config_label, config.meta.name},
                       {component_label, "installer"},
                       {managed_by_label, field_manager}};
  Json job{{"backoffLimit", 0},
           {"ttlSecondsAfterFinished", kept_for_seconds},
           {"template",
            {{"metadata", {{"labels", labels}}},
             {"spec", installer_pod(spec, spec.installers.at(progress.part), node, is_check)}}}};
  // A flash that is cut short can ruin a chip, so that is left to an administrator.
  if (progress.part == Part::driver)
    job["activeDeadlineSeconds"] = spec.policy.install_timeout.count();
  if (is_check) {
    job["podFailurePolicy"]["rules"].push_back(
        {{"action", "FailJob"},
         {"onExitCodes", {{"operator", "In"}, {"values", Json::array({1})}}}});
  }
  return {{"metadata", {{"name", progress.job}, {"namespace", namespace_name}, {"labels", labels}}},
          {"spec", job}};
}

std::string pod_failure(Api& api, const ObjectName& job) {
  constexpr auto pods =
      resources::pods.with("status{initContainerStatuses{state} containerStatuses{state}}");
  for (const auto& pod : api.list(pods, job.namespace_name,
                                  label_query("batch.kubernetes.io/job-name=" + job.name))) {
    for (const char* kind : {"initContainerStatuses", "containerStatuses"}) {
      for (const auto& status : items_of(member(pod, "status"), kind)) {
        if (auto failure = container_failure(status); !failure.empty()) return failure;
      }
    }
  }
  return "";
}

}  // namespace polydra::controller
