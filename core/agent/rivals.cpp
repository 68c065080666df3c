#include "core/agent/rivals.hpp"

#include <algorithm>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/frontends/dra/socket_slot.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {
namespace {

// The kubelet waits as long for a DRA driver to come back, and then deletes its ResourceSlices.
constexpr auto time_for_a_restart = 30s;

std::optional<std::string> rival_driver(const Config& config, const Description& description,
                                        const std::string& driver) {
  for (const auto& name : std::set{description.driver_name, driver}) {
    if (const auto socket = foreign_socket(config.kubernetes.plugins_dir / name))
      return "another DRA driver is serving " + socket->native();
  }
  return std::nullopt;
}

/// Whether Polydra itself, as a device plugin, has offered devices under these ids.
bool are_own_ids(const std::set<std::string>& ids, const Config& config,
                 const std::string& driver) {
  const Snapshot stored{
      .devices = load_devices(DriverFiles(config.state_dir, driver)).value_or(KnownDevices())};
  if (!stored.devices.empty()) {
    return std::ranges::any_of(ids,
                               [&](const auto& id) { return stored.find_offered(id) != nullptr; });
  }
  // The names are lost together with state_dir, but the holders' specs are not.
  const auto prefix = fmt::format("polydra-{}_plugin-", driver);
  return std::ranges::any_of(list_directory(config.cdi_dir),
                             [&](const auto& name) { return name.starts_with(prefix); });
}

std::optional<std::string> rival_plugin(const Config& config, const Description& description,
                                        const std::string& driver) {
  const auto is_rival = [&](const std::string& resource, const std::set<std::string>& ids) {
    const auto matches = [&](const auto& pattern) { return matches_pattern(resource, pattern); };
    return !ids.empty() && std::ranges::any_of(description.yields_to, matches) &&
           !are_own_ids(ids, config, driver);
  };
  for (const auto& [resource, ids] : read_registered_devices(config.kubernetes)) {
    if (!is_rival(resource, {ids.begin(), ids.end()})) continue;
    return fmt::format(
        "another device plugin offers {}, or did within the 5 minutes for which the kubelet "
        "remembers one",
        printable(resource));
  }
  const auto grants = read_plugin_checkpoint(config.kubernetes);
  for (const auto& grant : grants.value_or(std::vector<PluginGrant>())) {
    if (!is_rival(grant.resource_name, grant.devices) ||
        !stamp_of(config.kubernetes.kubelet_dir / "pods" / grant.pod_uid))
      continue;
    return fmt::format("the pod with the UID {} has {} from another device plugin; drain the node",
                       grant.pod_uid, printable(grant.resource_name));
  }
  return std::nullopt;
}

std::optional<std::string> find_rival(const Config& config, const Description& description,
                                      const std::string& driver) {
  try {
    if (config.mode != Mode::standalone) {
      const auto rival = rival_driver(config, description, driver);
      return rival ? rival : rival_plugin(config, description, driver);
    }
    const auto specs = foreign_specs(config, description.cdi_kind);
    if (specs.empty()) return std::nullopt;
    return fmt::format("{} already defines {}", specs.front().native(), description.cdi_kind);
  } catch (const Error& error) {
    // A damaged file of someone else's must not take the devices away. The doctor reports it.
    log::debug("{}: cannot look for rivals: {}", driver, error.what());
    return std::nullopt;
  }
}

}  // namespace

// Specs are JSON or YAML, and in both the kind follows its key on the same line.
std::vector<fs::path> foreign_specs(const Config& config, const std::string& kind) {
  std::vector<fs::path> specs;
  for (const auto& directory : std::set{config.cdi_dir, config.host_root / "etc/cdi"}) {
    for (const auto& name : list_directory(directory)) {
      if (name.starts_with("polydra-") || !(name.ends_with(".json") || name.ends_with(".yaml")))
        continue;
      auto text = read_file(directory / name, 16 * mib).value_or("");
      std::erase_if(text, [](char c) { return c == ' ' || c == '"' || c == '\'' || c == '\r'; });
      text = replaced(replaced(text, ',', '\n'), '}', '\n') + '\n';
      if (text.find("kind:" + kind + '\n') != std::string::npos) specs.push_back(directory / name);
    }
  }
  return specs;
}

std::optional<std::string> RivalWatch::look(const Description& description,
                                            const BackendSettings& settings) {
  if (description.yields_to.empty()) return std::nullopt;
  if (auto rival = find_rival(config_, description, settings.driver_name)) {
    remember();
    return rival;
  }
  const auto file = rival_file(config_.state_dir, backend_);
  if (!is_remembered_ && !stamp_of(file)) return std::nullopt;
  // An operator who has enabled the backend by name wants it to take over.
  if (settings.effective.at("enabled").origin == "default") {
    if (const auto why = why_it_may_return()) {
      return fmt::format("{}; to take over now, set backends.{}.enabled = true", *why, backend_);
    }
  }
  std::error_code read_only_disk;
  fs::remove(file, read_only_disk);
  is_remembered_ = false;
  return std::nullopt;
}

void RivalWatch::remember() {
  last_seen_ = Clock::now();
  if (std::exchange(is_remembered_, true)) return;
  try {
    replace_file(rival_file(config_.state_dir, backend_), read_boot_id(config_.host_root),
                 Sync::yes, 0644);
  } catch (const Error& error) {
    log::warn("backend {} may start before its rival after a reboot: {}", backend_, error.what());
  }
}

std::optional<std::string> RivalWatch::why_it_may_return() {
  // After a reboot, a rival starts only once its kernel driver has been built and loaded.
  if (!is_remembered_ &&
      read_file(rival_file(config_.state_dir, backend_), kib) != read_boot_id(config_.host_root))
    return "another program served its devices before the last reboot, and may be about to start";
  last_seen_ = std::min(last_seen_, Clock::now());
  if (Clock::now() - last_seen_ >= time_for_a_restart) return std::nullopt;
  return "another program served its devices a moment ago, and may be restarting";
}

}  // namespace polydra::core
