#include "core/cli/trial/side_effects.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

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
    return;
  }
  auto before = read_whole_state(config.state_dir);
  if (!before.drivers.contains(driver)) return;  // No agent has served it here.
  // The backend's work may reach further than its counters say, so all devices are locked.
  std::vector<std::string> keys;
  for (const auto& known : before.drivers[driver].devices)
    keys.push_back(device_keys(known.device.hardware_id, {}).at(0));
  lock_.emplace(DriverFiles(config.state_dir, driver).device_locks());
  if (!lock_->add(keys, after(config.timeouts.prepare), {})) {
    throw Error("the agent has been preparing or resetting a device for {} s; try again later",
                whole_seconds(config.timeouts.prepare));
  }
  // The agent stores a claim before it takes this lock, so no claim that is prepared is missed.
  stored_ = read_whole_state(config.state_dir).drivers[driver];
}

TextMap NodeLedger::published_names() const {
  TextMap names;
  for (const auto& known : stored_.devices) names[known.device.name] = known.device.hardware_id;
  return names;
}

}  // namespace polydra::core
