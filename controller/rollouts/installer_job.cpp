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

/// A pod whose one container is the installer's, with no privileges yet.
Json plain_pod(const char* name, const RolloutSpec& spec, const Installer& installer,
               const Node& node) {
  auto main = installer_container(name, installer.container, installer);
  main["image"] = installer.image_for(node.os_image);
  Json pod{{"nodeName", node.meta.name},
           {"restartPolicy", "Never"},
           {"tolerations", {{{"operator", "Exists"}}}},
           // So that a full node takes it, and does not evict it halfway.
           {"priorityClassName", "system-node-critical"},
           {"automountServiceAccountToken", false},
           {"enableServiceLinks", false},
           {"imagePullSecrets", spec.pull_secrets},
           {"containers", Json::array({main})}};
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

Json check_pod(const RolloutSpec& spec, const Installer& installer, const Node& node) {
  auto pod = plain_pod("check", spec, installer, node);
  auto& main = pod["containers"][0];
  main["command"] = installer.host_check;
  main.erase("args");
  main["securityContext"]["seLinuxOptions"]["type"] = "spc_t";
  return pod;
}

// Kubernetes restarts a sidecar that fails, as a DaemonSet would. It starts the next container once
// the sidecar's probe has succeeded, and stops the sidecar when that container has ended.
void end_when_done(const Installer& installer, Json& pod) {
  auto sidecar = pod["containers"][0];
  sidecar["restartPolicy"] = "Always";
  sidecar["startupProbe"] = {{"exec", {{"command", installer.done_when}}},
                             {"periodSeconds", 2},
                             {"timeoutSeconds", 10},
                             // The Job's deadline is the only limit.
                             {"failureThreshold", 1'000'000}};
  pod["containers"][0] = {
      {"name", "done"}, {"image", sidecar["image"]}, {"command", Json::array({"true"})}};
  if (sidecar.contains("imagePullPolicy"))
    pod["containers"][0]["imagePullPolicy"] = sidecar["imagePullPolicy"];
  pod["initContainers"].push_back(std::move(sidecar));
  // Such installers end in a sleep as process 1, which ignores SIGTERM.
  pod["terminationGracePeriodSeconds"] = 2;
}

Json installer_pod(const char* name, const RolloutSpec& spec, const Installer& installer,
                   const Node& node) {
  auto pod = plain_pod(name, spec, installer, node);
  pod["containers"][0]["securityContext"]["privileged"] = true;
  pod["hostPID"] = installer.host_pid;
  pod["hostNetwork"] = installer.host_network;
  if (!installer.init.is_null())
    pod["initContainers"].push_back(installer_container("init", installer.init, installer));
  if (!installer.done_when.empty()) end_when_done(installer, pod);
  return pod;
}

std::string template_name(const AcceleratorConfig& config, const std::string& device_class) {
  return core::with_digest("polydra-validation", config.meta.uid + device_class);
}

Json validation_pod(const AcceleratorConfig& config, const RolloutSpec& spec,
                    const Validation& validation, const Node& node) {
  auto pod = installer_pod("validation", spec, validation.job, node);
  if (validation.device_class.empty()) return pod;
  auto& main = pod["containers"][0];
  main.erase("securityContext");
  main["resources"]["claims"].push_back({{"name", "devices"}});
  pod["resourceClaims"].push_back(
      {{"name", "devices"},
       {"resourceClaimTemplateName", template_name(config, validation.device_class)}});
  // Only the scheduler allocates claims, so the pod cannot be bound from the start.
  pod.erase("nodeName");
  pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
     ["nodeSelectorTerms"][0]["matchFields"][0] = {
         {"key", "metadata.name"}, {"operator", "In"}, {"values", Json::array({node.meta.name})}};
  return pod;
}

// It has no owner, so that deleting the config does not end an installer halfway.
Json job_around(Json pod, const AcceleratorConfig& config, const ObjectName& name,
                std::optional<std::chrono::seconds> deadline) {
  const TextMap labels{{config_label, config.meta.name},
                       {component_label, "installer"},
                       {managed_by_label, field_manager}};
  Json spec{{"backoffLimit", 0},
            {"ttlSecondsAfterFinished", kept_for_seconds},
            {"template", {{"metadata", {{"labels", labels}}}, {"spec", std::move(pod)}}}};
  if (deadline) spec["activeDeadlineSeconds"] = deadline->count();
  return {
      {"metadata", {{"name", name.name}, {"namespace", name.namespace_name}, {"labels", labels}}},
      {"spec", spec}};
}

std::string container_failure(const Json& status) {
  const auto& state = member(status, "state");
  const auto& ended =
      member(state.contains("terminated") ? state : member(status, "lastState"), "terminated");
  const auto code = int_of(ended, "exitCode").value_or(0);
  if (code == 0) return text_of(member(state, "waiting"), "message");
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
  const char* work = phase == Phase::checking ? "check" : name_of(part);
  if (phase == Phase::validating) work = "validation";
  const auto stem = fmt::format("polydra-{}-{}", work, node.meta.name);
  return core::with_digest(core::to_dns_label(stem.substr(0, 44)),
                           node.meta.uid + node.meta.version.text);
}

Json job_manifest(const AcceleratorConfig& config, const RolloutSpec& spec, const Node& node,
                  const Progress& progress, const std::string& namespace_name) {
  const ObjectName name{namespace_name, progress.job};
  if (progress.phase == Phase::validating && spec.validation) {
    return job_around(validation_pod(config, spec, *spec.validation, node), config, name,
                      // The controller's own timeout comes first, while the pod can still say why.
                      spec.validation->timeout + 5s);
  }
  const auto& installer = spec.installers.at(progress.part);
  // A flash that is cut short can ruin a chip, so that is left to an administrator.
  const auto deadline =
      progress.part == Part::driver ? std::optional(spec.policy.install_timeout) : std::nullopt;
  if (progress.phase != Phase::checking)
    return job_around(installer_pod("installer", spec, installer, node), config, name, deadline);
  auto job = job_around(check_pod(spec, installer, node), config, name, deadline);
  job["spec"]["podFailurePolicy"]["rules"].push_back(
      {{"action", "FailJob"}, {"onExitCodes", {{"operator", "In"}, {"values", Json::array({1})}}}});
  return job;
}

Json tool_job(const AcceleratorConfig& config, const RolloutSpec& spec, const Installer& tool,
              const Node& node, const ObjectName& name) {
  auto pod = installer_pod("installer", spec, tool, node);
  // The node is not drained, and a tool is no reason to preempt one of its pods.
  pod.erase("priorityClassName");
  return job_around(std::move(pod), config, name, spec.policy.install_timeout);
}

Json validation_template(const AcceleratorConfig& config, const std::string& device_class,
                         const std::string& namespace_name) {
  Json manifest{{"metadata",
                 {{"name", template_name(config, device_class)},
                  {"namespace", namespace_name},
                  {"ownerReferences", Json::array({owner_json(config.as_owner(false))})}}}};
  // By this label, the chart's admission policy lets the claim have devices that are withheld.
  manifest["spec"]["metadata"]["labels"][component_label] = "installer";
  manifest["spec"]["spec"]["devices"]["requests"][0] = {
      {"name", "all"}, {"exactly", {{"deviceClassName", device_class}, {"allocationMode", "All"}}}};
  return manifest;
}

std::string no_image_for(const Node& node, std::string_view what) {
  return fmt::format("{} has no image for the system {}; add it to imageByOS", what,
                     quote(node.os_image));
}

std::string pod_failure(Api& api, const ObjectName& job) {
  constexpr auto pods = resources::pods.with(
      "status{conditions[type=PodScheduled]{type message} "
      "initContainerStatuses{state lastState} containerStatuses{state}}");
  for (const auto& pod : api.list(pods, job.namespace_name,
                                  label_query("batch.kubernetes.io/job-name=" + job.name))) {
    if (auto why = text_of(condition_of(pod, "PodScheduled"), "message"); !why.empty()) return why;
    for (const char* kind : {"initContainerStatuses", "containerStatuses"}) {
      for (const auto& status : items_of(member(pod, "status"), kind)) {
        if (auto failure = container_failure(status); !failure.empty()) return failure;
      }
    }
  }
  return "";
}

}  // namespace polydra::controller
