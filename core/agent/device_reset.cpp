#include "core/agent/device_reset.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "core/agent/node_claims.hpp"
#include "core/agent/rivals.hpp"
#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/text.hpp"
#include "core/claims/store/ledger.hpp"
#include "core/devices/maintenance/refusal.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {
namespace {

/// Returns the hardware ids that claims hold. Throws if one of them is or overlaps the device.
std::vector<std::string> require_unused(const Device& device, const std::vector<Record>& records) {
  const auto is_consumed = [&](const auto& use) { return device.consumes.contains(use.first); };
  std::set<std::string> held;
  for (const auto& record : records) {
    for (const auto& other : record.devices) {
      // A released claim has no container, and a reset may be what its cleanup is waiting for.
      if (other.admin || record.phase == Phase::released) continue;
      const bool is_same = other.name == device.name;
      if (is_same || std::ranges::any_of(other.consumes, is_consumed)) {
        throw MaintenanceRefusal(MaintenanceOutcome::in_use,
                                 "{} is in use: claim {}{} holds {}; drain the device first",
                                 device.name, record.claim.label(),
                                 record.pods.empty() ? "" : " of pod " + join(record.pods),
                                 !is_same                 ? other.name + ", which overlaps it"
                                 : other.share_id.empty() ? "it"
                                                          : "a share of it");
      }
      held.insert(other.hardware_id);
    }
  }
  return {held.begin(), held.end()};
}

ClaimDevices reset_claim(const Device& device, const Description& backend, Mode mode) {
  return {.holder = "reset",
          .devices = {{.name = device.name,
                       .hardware_id = device.hardware_id,
                       .request = "reset",
                       .parameters = defaults_of(backend.parameters)}},
          .mode = mode};
}

/// A container has a node of its own for a device, with the same numbers as the host's.
using NodeIdentity = std::pair<dev_t, ino_t>;

std::optional<NodeIdentity> identity_of(const fs::path& file) {
  constexpr unsigned memory_devices = 1;  // A simulated chip may stand on /dev/null.
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) return std::nullopt;
  if (!S_ISCHR(status.st_mode)) return NodeIdentity(status.st_dev, status.st_ino);
  if (major(status.st_rdev) == memory_devices) return std::nullopt;
  return NodeIdentity(status.st_rdev, 0);
}

/// Maps the nodes of a device to their paths. A device whose edits are refused has none.
std::map<NodeIdentity, std::string> nodes_of(const Device& device, Backend& backend,
                                             const Config& config) {
  std::map<NodeIdentity, std::string> nodes;
  try {
    const auto edits = backend.edits(reset_claim(device, backend.description(), config.mode));
    for (const auto& node : edits.devices.at(0).nodes) {
      const fs::path path = node.host_path.empty() ? node.path : node.host_path;
      if (const auto id = identity_of(config.host_root / path.relative_path())) nodes[*id] = path;
    }
  } catch (const Error& error) {
    log::debug("{} has no device nodes to look for: {}", device.name, error.what());
  }
  return nodes;
}

/// Standalone mode has no claims, so there a device is in use while a process has it open.
void require_closed(const Device& device, const Snapshot& stored, Backend& backend,
                    const Config& config) {
  auto nodes = nodes_of(device, backend, config);
  // A control node that another chip has too says nothing about this one.
  const auto covered = stored.covered_by(device.name);
  for (const auto& other : stored.devices) {
    if (other.device.secondary || covered.contains(other.device.name)) continue;
    for (const auto& shared : nodes_of(other.device, backend, config)) nodes.erase(shared.first);
  }
  if (nodes.empty()) return;
  for (const auto& pid : list_directory("/proc")) {
    if (!parse_int(pid) || parse_int(pid) == backend.process().pid()) continue;
    std::error_code ended;
    for (fs::directory_iterator fd(fs::path("/proc") / pid / "fd", ended);
         !ended && fd != fs::directory_iterator(); fd.increment(ended)) {
      const auto id = identity_of(fd->path());
      if (!id || !nodes.contains(*id)) continue;
      throw MaintenanceRefusal(MaintenanceOutcome::in_use,
                               "{} is in use: process {} has {} open; stop its container first",
                               device.name, pid, nodes.at(*id));
    }
  }
}

}  // namespace

void reset_unused_device(const Config& config, const DeviceName& name, const StartBackend& start) {
  const DriverFiles files(config.state_dir, name.driver);
  const auto saved = load_backend(files);
  if (!saved) throw Error("the backend of {} is not known; start the agent first", name.driver);
  auto& backend = start(backend_file(config.backend_dir, saved->name));
  const auto& description = backend.describe();
  if (!backend.offers("reset")) {
    throw MaintenanceRefusal(MaintenanceOutcome::cannot_reset,
                             "backend {} cannot reset a device; {}", saved->name,
                             description.reset_advice.empty() ? "see its vendor's documentation"
                                                              : description.reset_advice);
  }
  const auto settings = settings_for(config, saved->name, description);
  const Snapshot stored{.devices = stored_devices(files)};
  const auto* known = stored.find(name.device);
  if (known == nullptr) throw Error("{} has just been removed", name.device);
  // A rival's holders are not known.
  if (const auto rival =
          RivalWatch(config, saved->name).peek(description, settings, stored.devices))
    throw MaintenanceRefusal(MaintenanceOutcome::in_use, "{} is not reset: {}", name.device,
                             rival->message);
  const auto others_held = [&] {
    return require_unused(
        known->device,
        with_lost_claims(Ledger(files, read_boot_id(config.host_root)).all(), config, name.driver,
                         usual_resource(description, name.driver), stored));
  };
  others_held();  // A refusal should disturb nothing.

  const auto release = description.keeps_open ? release_from_agents(config, saved->name) : nullptr;
  const auto lock = lock_all_devices(config, name.driver, stored.devices);
  auto devices = reset_claim(known->device, description, config.mode);
  devices.held = others_held();
  // The process's handles must be gone before the agent opens the backend again.
  const std::unique_ptr<HostProcess, void (*)(HostProcess*)> stopper(
      &backend.process(), [](HostProcess* process) { process->stop(); });
  try {
    backend.open(config, settings, Backend::Access::full);
    // A device that needs a reset may well make the scan fail.
    backend.scan({});
    if (config.mode == Mode::standalone) require_closed(known->device, stored, backend, config);
    backend.reset(devices);
  } catch (const MaintenanceRefusal&) {
    throw;
  } catch (const Error& error) {
    throw Error("backend {} failed to reset {}: {}", saved->name, name.device, error.what());
  }
}

}  // namespace polydra::core
