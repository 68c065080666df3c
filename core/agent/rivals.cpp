#include "core/agent/rivals.hpp"

#include <algorithm>
#include <functional>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/frontends/dra/socket_slot.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {
namespace {

// The kubelet waits as long for a DRA driver to come back, and then deletes its ResourceSlices.
constexpr auto time_for_a_restart = 30s;
constexpr std::string_view driver_name_mark = "\nsame driver name";

// Specs are JSON or YAML, and in both the kind follows its key on the same line.
bool defines_kind(std::string spec, const std::string& kind) {
  std::erase_if(spec,
                [](char c) { return std::string_view(" \t\r\"'").find(c) != std::string::npos; });
  std::ranges::replace_if(
      spec, [](char c) { return c == ',' || c == '}' || c == '#'; }, '\n');
  return (spec + '\n').find("kind:" + kind + '\n') != std::string::npos;
}

/// An operator who has enabled the backend by name wants it to take over.
bool may_displace(const BackendSettings& settings) {
  return settings.effective.at("enabled").origin != "default";
}

struct RivalSearch {
  const Config& config;
  const std::string& backend;
  const Description& description;
  const std::string& driver;
  /// It is called only if a device plugin has one of the resources.
  std::function<KnownDevices()> own_devices;

  [[nodiscard]] std::optional<Rival> run() const {
    try {
      if (config.mode == Mode::standalone) return cdi_spec();
      const auto rival = dra_driver();
      return rival ? rival : device_plugin();
    } catch (const Error& error) {
      // A damaged file of someone else's must not take the devices away. The doctor reports it.
      log::debug("backend {}: cannot look for rivals: {}", backend, error.what());
      return std::nullopt;
    }
  }

  [[nodiscard]] Rival because(const std::string& cause, bool has_driver_name = false) const {
    return {printable(fmt::format("backend {} is idle, because {}", backend, cause)),
            has_driver_name};
  }

  [[nodiscard]] std::optional<Rival> cdi_spec() const {
    const auto kind = description.cdi_kind.empty() ? driver + "/device" : description.cdi_kind;
    const auto specs = foreign_specs(config, kind);
    if (specs.empty()) return std::nullopt;
    return because(fmt::format("{} already defines {}", specs.front().native(), kind));
  }

  [[nodiscard]] std::optional<Rival> dra_driver() const {
    for (const auto& name : {driver, description.driver_name}) {
      if (const auto socket = foreign_socket(config.kubernetes.plugins_dir / name))
        return because("another DRA driver is serving " + socket->native(), name == driver);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Rival> device_plugin() const {
    for (const auto& [resource, ids] : read_registered_devices(config.kubernetes)) {
      if (!is_rivals(resource, {ids.begin(), ids.end()})) continue;
      return because(fmt::format(
          "another device plugin offers {}, or did within the 5 minutes for which the kubelet "
          "remembers one",
          resource));
    }
    const auto grants = read_plugin_checkpoint(config.kubernetes);
    for (const auto& grant : grants.value_or(std::vector<PluginGrant>())) {
      // The checkpoint outlasts its pods.
      if (!stamp_of(config.kubernetes.kubelet_dir / "pods" / grant.pod_uid) ||
          !is_rivals(grant.resource_name, grant.devices))
        continue;
      return because(
          fmt::format("the pod with the UID {} has {} from another device plugin; drain the node",
                      grant.pod_uid, grant.resource_name));
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_rivals(const std::string& resource,
                               const std::set<std::string>& ids) const {
    const auto matches = [&](const auto& pattern) { return matches_pattern(resource, pattern); };
    return !ids.empty() && std::ranges::any_of(description.yields_to, matches) &&
           !is_own_id(*ids.begin());
  }

  /// Whether Polydra itself, as a device plugin, has offered a device under this id.
  [[nodiscard]] bool is_own_id(const std::string& id) const {
    if (!is_dns_label(id)) return false;
    const auto devices = own_devices();
    if (devices.empty()) {
      // The names are lost together with state_dir, but the holders' specs are not.
      const auto prefix = fmt::format("polydra-{}_plugin-", driver);
      return std::ranges::any_of(list_directory(config.cdi_dir),
                                 [&](const auto& name) { return name.starts_with(prefix); });
    }
    // The kubelet also remembers a device that has since been split or joined, so a name that only
    // begins with the same word counts too.
    const auto first_word = [](const std::string& name) { return name.substr(0, name.find('-')); };
    return std::ranges::any_of(devices, [&](const auto& known) {
      return first_word(known.device.name) == first_word(id);
    });
  }
};

}  // namespace

bool gives_way(const Description& description, const BackendSettings& settings) {
  return !description.yields_to.empty() && !may_displace(settings);
}

std::string gave_way_text(const std::string& backend, const std::string& other,
                          const std::string& driver) {
  return printable(fmt::format("backend {} is idle, because backend {} has the driver name {}",
                               backend, other, driver));
}

std::set<fs::path> cdi_directories(const Config& config) {
  std::set directories{config.cdi_dir};
  for (const char* usual : {"etc/cdi", "var/run/cdi"}) {
    std::error_code absent;
    if (!fs::equivalent(config.host_root / usual, config.cdi_dir, absent))
      directories.insert(config.host_root / usual);
  }
  return directories;
}

std::vector<fs::path> foreign_specs(const Config& config, const std::string& kind) {
  std::vector<fs::path> specs;
  std::exception_ptr unreadable;
  for (const auto& directory : cdi_directories(config)) {
    for (const auto& name : list_directory(directory)) {
      if (name.starts_with("polydra-") || !(name.ends_with(".json") || name.ends_with(".yaml")))
        continue;
      try {
        if (defines_kind(read_file(directory / name, 16 * mib).value_or(""), kind))
          specs.push_back(directory / name);
      } catch (const Error&) {
        unreadable = std::current_exception();
      }
    }
  }
  if (specs.empty() && unreadable) std::rethrow_exception(unreadable);
  return specs;
}

std::optional<Rival> RivalWatch::look(const Description& description,
                                      const BackendSettings& settings, TimePoint now) {
  if (description.yields_to.empty()) return std::nullopt;
  if (!std::exchange(has_looked_, true)) sighting_ = stored_sighting();
  const auto& driver = settings.driver_name;
  const auto own_devices = [&] {
    return load_devices(DriverFiles(config_.state_dir, driver)).value_or(KnownDevices());
  };
  if (auto rival = RivalSearch{config_, backend_, description, driver, own_devices}.run()) {
    last_seen_ = now;
    remember(*rival);
    return rival;
  }
  if (!sighting_) return std::nullopt;
  last_seen_ = std::min(last_seen_, now);
  // After a reboot, a rival starts only once its kernel driver has been built and loaded.
  const bool may_return = predates_boot(*sighting_) || now - last_seen_ < time_for_a_restart;
  if (may_return && !may_displace(settings)) return expected_back(*sighting_);
  std::error_code read_only_disk;
  fs::remove(rival_file(config_.state_dir, backend_), read_only_disk);
  sighting_.reset();
  return std::nullopt;
}

std::optional<Rival> RivalWatch::peek(const Description& description,
                                      const BackendSettings& settings,
                                      const KnownDevices& own) const {
  if (description.yields_to.empty()) return std::nullopt;
  auto rival =
      RivalSearch{config_, backend_, description, settings.driver_name, [&] { return own; }}.run();
  if (rival || may_displace(settings)) return rival;
  const auto sighting = stored_sighting();
  return sighting && predates_boot(*sighting) ? std::optional(expected_back(*sighting))
                                              : std::nullopt;
}

std::optional<RivalWatch::Sighting> RivalWatch::stored_sighting() const {
  try {
    const auto text = read_file(rival_file(config_.state_dir, backend_), kib);
    if (!text) return std::nullopt;
    return Sighting{text->substr(0, text->find('\n')), text->ends_with(driver_name_mark)};
  } catch (const Error& error) {
    log::debug("backend {}: its earlier rivals are not known: {}", backend_, error.what());
    return std::nullopt;
  }
}

bool RivalWatch::predates_boot(const Sighting& sighting) const {
  return sighting.boot_id != read_boot_id(config_.host_root);
}

void RivalWatch::remember(const Rival& rival) {
  const Sighting seen{read_boot_id(config_.host_root), rival.has_driver_name};
  if (std::exchange(sighting_, seen) == seen) return;
  try {
    replace_file(rival_file(config_.state_dir, backend_),
                 seen.boot_id + std::string(seen.has_driver_name ? driver_name_mark : ""),
                 Sync::yes, 0644);
  } catch (const Error& error) {
    log::warn("backend {} may start before its rival after a reboot: {}", backend_, error.what());
  }
}

Rival RivalWatch::expected_back(const Sighting& sighting) const {
  return {fmt::format("backend {0} is idle, because another program served its devices {1}; to "
                      "take over now, set backends.{0}.enabled = true",
                      backend_,
                      predates_boot(sighting) ? "before the last reboot, and may be about to start"
                                              : "a moment ago, and may be restarting"),
          sighting.has_driver_name};
}

}  // namespace polydra::core
