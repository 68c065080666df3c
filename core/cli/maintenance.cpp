// `polydra devices reset` and `polydra backend release`. Both keep a running agent out of the way
// through the locks in the state directory, and work without one too.
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/base/text.hpp"
#include "core/claims/store/ledger.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/inspection/inspected_backend.hpp"
#include "core/cli/node_claims.hpp"
#include "core/cli/stored_devices.hpp"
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
        throw Error("{} is in use: claim {}{} holds {}; delete its pods first", device.name,
                    record.claim.label(), record.pods.empty() ? "" : " of pod " + join(record.pods),
                    !is_same                 ? other.name + ", which overlaps it"
                    : other.share_id.empty() ? "it"
                                             : "a share of it");
      }
      held.insert(other.hardware_id);
    }
  }
  return {held.begin(), held.end()};
}

/// Returns the exit status as a shell gives it.
int run_in_foreground(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (auto& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::signal(SIGPIPE, SIG_DFL);  // The command would inherit that it is ignored.
  pid_t pid = 0;
  if (const int cause =
          ::posix_spawnp(&pid, arguments[0], nullptr, nullptr, arguments.data(), environ))
    throw SystemError("run", quote(command[0]), cause);
  int status = 0;
  if (::waitpid(pid, &status, 0) < 0) throw SystemError("wait for", quote(command[0]));
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

int reset_device(const Config& config, const std::string& name) {
  const auto found = find_stored_device(config, name);
  const auto& driver = found.driver;
  const auto& device_name = found.device;
  const DriverFiles files(config.state_dir, driver);
  const auto saved = load_backend(files);
  if (!saved) throw Error("the backend of {} is not known; start the agent first", driver);
  const InspectedBackend backend(backend_file(config.backend_dir, saved->name), config.timeouts);
  const auto& description = backend->describe();
  if (!backend->offers("reset")) {
    throw Error("backend {} cannot reset a device; {}", saved->name,
                description.reset_advice.empty() ? "see its vendor's documentation"
                                                 : description.reset_advice);
  }
  const auto settings = settings_for(config, saved->name, description);
  const Snapshot stored{.devices = stored_devices(files)};
  const auto* known = stored.find(device_name);
  if (known == nullptr) throw Error("{} has just been removed", device_name);
  const auto others_held = [&] {
    return require_unused(
        known->device, with_lost_claims(Ledger(files, read_boot_id(config.host_root)).all(), config,
                                        driver, usual_resource(description, driver), stored));
  };
  others_held();  // A refusal should disturb nothing.

  const auto release = description.keeps_open ? release_from_agents(config, saved->name) : nullptr;
  const auto lock = lock_all_devices(config, driver, stored.devices);
  const ClaimDevices devices{.holder = "reset",
                             .devices = {{.name = device_name,
                                          .hardware_id = known->device.hardware_id,
                                          .request = "reset",
                                          .parameters = defaults_of(description.parameters)}},
                             .mode = config.mode,
                             .held = others_held()};
  try {
    backend->open(config, settings, Backend::Access::full);
    // A device that needs a reset may well make the scan fail.
    backend->scan({});
    backend->reset(devices);
  } catch (const Error& error) {
    backend->process().stop();
    throw Error("backend {} failed to reset {}: {}", saved->name, device_name, error.what());
  }
  backend->process().stop();  // Its handles must be gone before the agent opens the backend again.
  fmt::print("reset {} of {}\n", device_name, driver);
  return 0;
}

int release_backend(const Config& config, const std::string& name,
                    std::vector<std::string> command) {
  const auto installed = installed_backends(config.backend_dir);
  if (std::ranges::count(installed, name) == 0) {
    throw Error("there is no backend {} in {}{}", quote(name), config.backend_dir.native(),
                installed.empty() ? "" : "; the nearest is " + nearest(name, installed));
  }
  const auto release = release_from_agents(config, name);
  return run_in_foreground(std::move(command));
}

}  // namespace polydra::core
