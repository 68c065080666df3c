#include "controller/rollouts/progress.hpp"

#include <array>

#include "core/base/clock.hpp"

namespace polydra::controller {
namespace {

constexpr std::array phase_names{"Checking",  "Draining",   "Installing", "Rebooting",
                                 "Verifying", "Validating", "Failed"};

std::optional<Phase> phase_named(const std::string& name) {
  const auto* found = std::ranges::find(phase_names, name);
  return found == phase_names.end()
             ? std::nullopt
             : std::optional(static_cast<Phase>(found - phase_names.begin()));
}

}  // namespace

Json json_in_annotation(const Node& node, const char* key) {
  if (!node.meta.annotations.contains(key)) return {};
  try {
    return core::parse_json(node.meta.annotation(key), key);
  } catch (const Error&) {
    return {};
  }
}

const char* name_of(Phase phase) { return phase_names.at(static_cast<std::size_t>(phase)); }

bool has_slot(const Node& node) {
  return node.meta.labels.contains(progress_key) || node.meta.annotations.contains(progress_key);
}

std::optional<Progress> progress_of(const Node& node) {
  const auto json = json_in_annotation(node, progress_key);
  const auto phase = phase_named(text_of(json, "phase"));
  const auto part = text_of(json, "part");
  if (!phase || (part != name_of(Part::driver) && part != name_of(Part::firmware)))
    return std::nullopt;
  return Progress{.config_uid = text_of(json, "configUID"),
                  .revision = text_of(json, "revision"),
                  .phase = *phase,
                  .since = time_of(json, "since").value_or(0),
                  .message = text_of(json, "message"),
                  .failed_in = phase_named(text_of(json, "failedIn")).value_or(Phase::checking),
                  .part = part == name_of(Part::driver) ? Part::driver : Part::firmware,
                  .version = text_of(json, "version"),
                  .reported_version = text_of(json, "reportedVersion"),
                  .needs_reboot = bool_of(json, "needsReboot"),
                  .job = text_of(json, "job"),
                  .drained_at = time_of(json, "drainedAt"),
                  .boot_id = text_of(json, "bootID"),
                  .installer_error = text_of(json, "installerError"),
                  .driver_name = text_of(json, "driverName"),
                  .drain_labels = text_map_of(json, "drainLabels"),
                  .former_labels = text_map_of(json, "formerLabels"),
                  .cordoned = bool_of(json, "cordoned"),
                  .approved = bool_of(json, "approved"),
                  .pinned = bool_of(json, "pinned"),
                  .flashed = bool_of(json, "flashed"),
                  .has_new_driver = bool_of(json, "hasNewDriver")};
}

std::string to_annotation(const Progress& progress) {
  Json json{
      {"configUID", progress.config_uid},     {"revision", progress.revision},
      {"phase", name_of(progress.phase)},     {"since", core::format_timestamp(progress.since)},
      {"message", progress.message},          {"part", name_of(progress.part)},
      {"version", progress.version},          {"reportedVersion", progress.reported_version},
      {"needsReboot", progress.needs_reboot}, {"job", progress.job},
      {"bootID", progress.boot_id},           {"cordoned", progress.cordoned},
      {"approved", progress.approved},        {"pinned", progress.pinned},
      {"flashed", progress.flashed},          {"driverName", progress.driver_name}};
  if (progress.drained_at) json["drainedAt"] = core::format_timestamp(*progress.drained_at);
  if (progress.has_new_driver) json["hasNewDriver"] = true;
  if (!progress.installer_error.empty()) json["installerError"] = progress.installer_error;
  if (!progress.drain_labels.empty())
    json.update({{"drainLabels", progress.drain_labels}, {"formerLabels", progress.former_labels}});
  if (progress.phase == Phase::failed) json["failedIn"] = name_of(progress.failed_in);
  return to_text(json);
}

std::optional<InstalledDriver> installed_driver(const Node& node, const std::string& backend) {
  const auto json = json_in_annotation(node, installed_annotation);
  if (text_of(json, "backend") != backend) return std::nullopt;
  return InstalledDriver{backend, text_of(json, "version"), text_of(json, "bootID")};
}

std::string to_annotation(const InstalledDriver& installed) {
  return to_text({{"backend", installed.backend},
                  {"version", installed.version},
                  {"bootID", installed.boot_id}});
}

}  // namespace polydra::controller
