#include "core/base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/files.hpp"

namespace polydra::core {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& overrides) {
  auto environment = overrides;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto name = inherited.substr(0, inherited.find('=') + 1);
    if (std::ranges::none_of(overrides,
                             [&](const auto& given) { return given.starts_with(name); })) {
      environment.emplace_back(inherited);
    }
  }
  return environment;
}

bool has_exited(pid_t pid) {
  siginfo_t status{};
  return ::waitid(P_PID, pid, &status, WEXITED | WNOHANG | WNOWAIT) != 0 || status.si_pid != 0;
}

}  // namespace

pid_t spawn(const Command& command, const Fd& channel, int as) {
  auto arguments = command.arguments;
  auto environment = environment_with(command.environment);
  const auto argv = pointers_to(arguments);
  const auto envp = pointers_to(environment);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, channel.get(), as);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Not every library opens with close-on-exec, and an inherited listener would outlive us.
  ::posix_spawn_file_actions_addclosefrom_np(&actions, std::max(as, STDERR_FILENO) + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigaddset(&signals, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int failure =
      ::posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), envp.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw SystemError("run", arguments[0], failure);
  return pid;
}

Exit kill_and_reap(pid_t pid) {
  ::kill(-pid, SIGKILL);
  ::kill(pid, SIGKILL);  // It may have left its group.
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) {
    const char* name = ::sigabbrev_np(WTERMSIG(status));
    return {name != nullptr ? fmt::format("died of SIG{}", name)
                            : fmt::format("died of signal {}", WTERMSIG(status)),
            WTERMSIG(status)};
  }
  if (WEXITSTATUS(status) == 0) return {};
  return {fmt::format("exited with status {}", WEXITSTATUS(status))};
}

Ending run_to_end(const Command& command, TimePoint deadline, const std::stop_token& stop) {
  const auto& program = command.arguments.at(0);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemError("run", program);
  const Fd reader(ends[0]);
  const pid_t pid = spawn(command, Fd(ends[1]), STDOUT_FILENO);

  std::string output;
  std::array<char, 4 * kib> block{};
  for (bool exited = false;;) {
    if (Clock::now() >= deadline || stop.stop_requested() || output.size() > mib) {
      kill_and_reap(pid);
      throw Error("{} {}", program, output.size() > mib ? "printed over 1 MiB" : "took too long");
    }
    pollfd source{reader.get(), POLLIN, 0};
    const bool readable = ::poll(&source, 1, exited ? 0 : 20) > 0;
    const auto count = readable ? ::read(reader.get(), block.data(), block.size()) : 0;
    if (count > 0) {
      output.append(block.data(), count);
    } else if (exited) {
      break;
    } else if (exited = has_exited(pid); !exited && readable) {
      std::this_thread::sleep_for(1ms);  // It has closed its output, and is about to exit.
    }
  }
  return {std::move(output), kill_and_reap(pid).failure};
}

std::string output_of(const Command& command, TimePoint deadline, const std::stop_token& stop) {
  auto [output, failure] = run_to_end(command, deadline, stop);
  if (failure) throw Error("{} {}", command.arguments.at(0), *failure);
  return std::move(output);
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace polydra::core
