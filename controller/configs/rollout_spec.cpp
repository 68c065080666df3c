#include "controller/configs/rollout_spec.hpp"

#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/catalog.hpp"

namespace polydra::controller {
namespace {

Json container_fields(const Json& json) {
  auto container = Json::object();
  for (const char* key : {"image", "imagePullPolicy", "command", "args", "env", "resources"}) {
    if (json.contains(key)) container[key] = json[key];
  }
  return container;
}

Installer parse_installer(const Json& json, std::string_view field) {
  const auto version = text_of(json, "version");
  Installer installer{.version = version,
                      .reported_version = json.contains("reportedVersion")
                                              ? text_of(json, "reportedVersion")
                                              : version,
                      .needs_reboot = bool_of(json, "needsReboot"),
                      .host_pid = bool_of(json, "hostPID"),
                      .host_network = bool_of(json, "hostNetwork"),
                      .host_check = texts_of(json, "hostManagedIf"),
                      .done_when = texts_of(json, "doneWhen"),
                      .container = container_fields(json),
                      .init = json.contains("init") ? container_fields(json["init"]) : Json()};
  for (const auto& mount : items_of(json, "mounts"))
    installer.mounts.push_back({text_of(mount, "mountPath"), text_of(mount, "hostPath"),
                                bool_of(mount, "readOnly"), bool_of(mount, "create")});
  for (const auto& one : items_of(json, "imageByOS"))
    installer.images_by_os.emplace_back(text_of(one, "osImage"), text_of(one, "image"));
  if (installer.images_by_os.empty() && !json.contains("image"))
    throw InvalidSpec("rollout.{} needs image or imageByOS", field);
  return installer;
}

Validation parse_validation(const Json& json) {
  Validation validation{parse_installer(json, "validation"), text_of(json, "deviceClassName")};
  validation.timeout =
      std::chrono::seconds(int_of(json, "timeoutSeconds").value_or(validation.timeout.count()));
  return validation;
}

bool selects_by(const Json& spec, const std::string& key) {
  const auto& required = member(member(member(spec, "affinity"), "nodeAffinity"),
                                "requiredDuringSchedulingIgnoredDuringExecution");
  for (const auto& term : items_of(required, "nodeSelectorTerms")) {
    for (const auto& expression : items_of(term, "matchExpressions")) {
      if (text_of(expression, "key") == key) return true;
    }
  }
  return member(spec, "nodeSelector").contains(key);
}

DrainSpec parse_drain(const Json& spec) {
  const auto& json = member(member(spec, "rollout"), "drain");
  DrainSpec drain{text_map_of(json, "nodeLabels")};
  for (const auto& [key, value] : drain.node_labels) {
    if (!is_label_key(key) || !is_label_value(value))
      throw InvalidSpec("rollout.drain.nodeLabels has {}, which is no label",
                        quote(key + "=" + value));
    if (key.starts_with("polydra.dev/") || selects_by(spec, key)) {
      throw InvalidSpec(
          "rollout.drain.nodeLabels has {}, on which the rollout itself depends; remove it", key);
    }
  }
  for (const auto& selector : items_of(json, "podSelectors")) {
    if (drain.pod_selectors.emplace_back(text_map_of(selector, "matchLabels")).empty())
      throw InvalidSpec("rollout.drain.podSelectors has an entry without matchLabels; remove it");
  }
  return drain;
}

NodeShare parse_share(const Json& json) {
  if (json.is_number_integer() && json >= 0) return {json.get<std::int64_t>()};
  const auto number = core::parse_int(
      core::between(json.is_string() ? json.get<std::string>() : "", "", "%").value_or(""));
  if (!number || *number < 0 || *number > 100)
    throw InvalidSpec(
        "rollout.upgradePolicy.maxUnavailable must be a number of nodes or a percentage, not {}",
        to_text(json));
  return {*number, true};
}

UpgradePolicy parse_policy(const Json& json) {
  UpgradePolicy policy{.auto_upgrade = bool_of(json, "autoUpgrade"),
                       .paused = bool_of(json, "paused"),
                       .halts_on_failure = bool_of(json, "haltOnFailure", true)};
  policy.max_parallel = int_of(json, "maxParallelUpgrades").value_or(policy.max_parallel);
  if (json.contains("maxUnavailable")) policy.max_unavailable = parse_share(json["maxUnavailable"]);
  const auto read = [&](const char* key, std::chrono::seconds& time) {
    time = std::chrono::seconds(int_of(json, key).value_or(time.count()));
  };
  read("drainTimeoutSeconds", policy.drain_timeout);
  read("installTimeoutSeconds", policy.install_timeout);
  read("verifyTimeoutSeconds", policy.verify_timeout);
  read("settleSeconds", policy.settle_time);
  return policy;
}

void name_devices(const Json& spec, RolloutSpec& rollout) {
  const auto backends = complete_backends(spec);
  const auto& settings = member(backends, rollout.backend);
  if (!bool_of(settings, "enabled", true) && bool_of(spec, "runAgent", true))
    throw InvalidSpec(
        "rollout.backend is {}, which this config leaves off, so it could report no version",
        rollout.backend);
  auto classes = classes_of_backend(spec, rollout.backend);
  if (rollout.driver_name.empty())
    rollout.driver_name = classes.empty() ? text_of(settings, "driver_name") : classes[0].driver;
  if (rollout.driver_name.empty()) {
    std::vector<std::string> known;
    for (const auto& backend : built_in_classes()) known.push_back(backend.first);
    throw InvalidSpec(
        "rollout.backend {} is none of {}; for another backend, set rollout.driverName",
        quote(rollout.backend), join(known));
  }
  for (const auto& extra : items_of(member(spec, "deviceClasses"), "extra")) {
    if (text_of(extra, "driver") == rollout.driver_name) classes.push_back(parse_class(extra));
  }
  for (const auto& one : classes) {
    if (!one.extended_resource.empty()) rollout.resource_names.push_back(one.extended_resource);
  }
}

}  // namespace

std::string Installer::image_for(std::string_view os_image) const {
  for (const auto& [start, image] : images_by_os) {
    // "Rocky Linux 1" is not the start of "Rocky Linux 10".
    if (os_image.starts_with(start) &&
        (os_image == start || !core::is_alphanumeric(os_image[start.size()])))
      return image;
  }
  return text_of(container, "image");
}

std::optional<RolloutSpec> parse_rollout_spec(const Json& spec) {
  const auto& json = member(spec, "rollout");
  RolloutSpec rollout{.backend = text_of(json, "backend"),
                      .driver_name = text_of(json, "driverName"),
                      .resource_names = texts_of(json, "resourceNames"),
                      .drain = parse_drain(spec),
                      .policy = parse_policy(member(json, "upgradePolicy")),
                      .pull_secrets = items_of(spec, "imagePullSecrets")};
  std::string installers;
  for (const auto part : {Part::driver, Part::firmware}) {
    const auto& given = member(json, name_of(part));
    if (given.is_null() || !bool_of(given, "enabled", part == Part::driver)) continue;
    rollout.installers[part] = parse_installer(given, name_of(part));
    installers += to_text(given);
  }
  for (const auto& tool : items_of(json, "tools"))
    rollout.tools[text_of(tool, "name")] = parse_installer(tool, "tools");
  if (rollout.installers.empty() && rollout.tools.empty()) return std::nullopt;
  if (const auto& given = member(json, "validation"); !given.is_null()) {
    rollout.validation = parse_validation(given);
    installers += to_text(given);
  }
  rollout.revision = fmt::format("{:016x}", core::stable_hash(installers));
  name_devices(spec, rollout);
  return rollout;
}

}  // namespace polydra::controller
