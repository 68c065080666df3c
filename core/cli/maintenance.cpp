// `polydra devices cordon`, `uncordon` and `reset`, and `polydra backend release`. They work
// through the files and locks of the state directory, and so with or without a running agent.
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/agent/device_reset.hpp"
#include "core/agent/node_claims.hpp"
#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/process.hpp"
#include "core/base/terminal.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/inspection/inspected_backend.hpp"
#include "core/devices/maintenance/cordons.hpp"
#include "core/status/report/exchange.hpp"

namespace polydra::core {
namespace {

std::string local_user() {
  if (auto invoker = environment_variable("SUDO_USER")) return *invoker;
  const auto* entry = ::getpwuid(::getuid());
  return entry != nullptr ? entry->pw_name : fmt::format("uid {}", ::getuid());
}

MaintenanceAnswer change_local_cordon(const Config& config, MaintenanceAction action,
                                      const std::string& name, const std::string& reason) {
  if (!path_exists(config.state_dir))
    throw Error("there is no {}; start the agent first", config.state_dir.native());
  const MaintenanceRequest request{.action = action,
                                   .device = name,
                                   .by = local_user() + " on the node",
                                   .reason = reason,
                                   .time = std::time(nullptr)};
  MaintenanceAnswer answer;
  update_cordons(config.state_dir, [&](StoredCordons& stored) {
    answer = change_cordon(stored, config.state_dir, request);
  });
  show(printable(answer.message) + "\n");
  return answer;
}

/// Says what the cordon leaves to be done. The cordon stands whatever the agent answers.
void print_cordon_notes(const Config& config, const MaintenanceAnswer& answer) {
  std::optional<NodeReport> agent;
  try {
    agent = ask_running_agent(config.state_dir);
  } catch (const Error& error) {
    print_note(error.what());
  }
  if (!agent || !agent->has_cordons) {
    print_note(agent ? fmt::format("the running agent is version {}, which ignores cordons; "
                                   "restart it, or the device is still offered",
                                   agent->version)
                     : "the cordon takes effect once an agent is running");
    return;
  }
  std::set<std::string> pods;
  for (const auto& device : agent->devices) {
    if (device.driver != answer.driver ||
        std::ranges::count(answer.covers, device.device.name) == 0)
      continue;
    for (const auto& holder : device.holders) {
      if (!holder.admin && holder.via.empty() && !holder.pod.empty())
        pods.insert(holder.namespace_name + "/" + holder.pod);
    }
  }
  if (pods.empty()) return;
  print_note(
      fmt::format("these pods keep running on it: {}; 'kubectl polydra drain {} {}' evicts them",
                  join({pods.begin(), pods.end()}), agent->node_name, answer.device));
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

int cordon_device(const Config& config, const std::string& name, const std::string& reason) {
  print_cordon_notes(config, change_local_cordon(config, MaintenanceAction::cordon, name, reason));
  return 0;
}

int uncordon_device(const Config& config, const std::string& name) {
  change_local_cordon(config, MaintenanceAction::uncordon, name, "");
  return 0;
}

int reset_device(const Config& config, const std::string& name) {
  const auto found = find_stored_device(config.state_dir, name);
  std::optional<InspectedBackend> backend;
  reset_unused_device(config, found, [&](const fs::path& file) -> Backend& {
    return *backend.emplace(file, config.timeouts);
  });
  fmt::print("reset {} of {}\n", found.device, found.driver);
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
