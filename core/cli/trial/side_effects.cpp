#include "core/cli/trial/side_effects.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "core/agent/node_claims.hpp"
#include "core/base/error.hpp"

namespace polydra::core {
namespace {

bool is_real_root(const fs::path& host_root) {
  std::error_code absent;
  struct statfs mounted {};
  return fs::equivalent(host_root, "/", absent) ||
         fs::equivalent(host_root / "dev", "/dev", absent) ||
         (::statfs((host_root / "sys").c_str(), &mounted) == 0 && mounted.f_type == SYSFS_MAGIC);
}

StoredState read_whole_state(const fs::path& state_dir) {
  auto state = read_stored_state(state_dir);
  if (state.unreadable.empty()) return state;
  throw Error("cannot tell which devices are in use: {}; run this as root", state.unreadable[0]);
}

}  // namespace

bool reaches_hardware(const Config& config, const Description& description) {
  return !description.simulated && is_real_root(config.host_root);
}

Config config_for_file(Config config, const fs::path& file) {
  const auto prefix = flag_for(file.stem().native()) + "-";
  for (const auto& flag : config.backend_flags) {
    if (flag.first.starts_with(prefix)) continue;
    throw Error("unknown flag --{}; the settings of {} are flags that start with --{}", flag.first,
                file.filename().native(), prefix);
  }
  const auto is_unset = [&](const char* key) {
    return config.effective.at(key).origin == "default";
  };
  auto& plugins_dir = config.kubernetes.plugins_dir;
  if (is_unset("kubernetes.kubelet_dir") && is_unset("kubernetes.plugins_dir"))
    plugins_dir = config.host_root / plugins_dir.relative_path();
  return config;
}

NodeLedger::NodeLedger(const Config& config, const std::string& driver, Use use) {
  if (use == Use::ignore) return;
  if (use == Use::read) {
    stored_ = read_stored_state(config.state_dir).drivers[driver];
  } else if (auto before = read_whole_state(config.state_dir); before.drivers.contains(driver)) {
    lock_.emplace(lock_all_devices(config, driver, before.drivers[driver].devices));
    // The agent stores a claim before it takes this lock, so no claim that is prepared is missed.
    stored_ = read_whole_state(config.state_dir).drivers[driver];
  }
  // A user who may not read the agent's state may not read its specs either.
  if (use == Use::read && stored_.devices.empty()) return;
  stored_.records = with_lost_claims(std::move(stored_.records), config, driver,
                                     usual_resource(stored_.backend.description, driver),
                                     {.devices = stored_.devices});
}

TextMap NodeLedger::published_names() const {
  TextMap names;
  for (const auto& known : stored_.devices) names[known.device.name] = known.device.hardware_id;
  return names;
}

}  // namespace polydra::core
