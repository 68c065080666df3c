#include "core/base/capture.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_captured_size = 64 * mib;

struct CapturePipe {
  Fd reader;
  Fd writer;

  explicit CapturePipe(const std::string& program) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemError("run", program);
    reader = Fd(ends[0]);
    writer = Fd(ends[1]);
  }
};

pid_t spawn_in_this_group(Command command, const Fd& output, const Fd& errors, Streams streams) {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  arguments.reserve(command.arguments.size() + 1);
  for (auto& word : command.arguments) arguments.push_back(word.data());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto replaces = [&](const std::string& given) {
      return given.starts_with(inherited.substr(0, inherited.find('=') + 1));
    };
    if (std::ranges::none_of(command.environment, replaces)) environment.push_back(*entry);
  }
  for (auto& variable : command.environment) environment.push_back(variable.data());
  arguments.push_back(nullptr);
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  if (streams == Streams::captured) {
    ::posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  pid_t pid = 0;
  const int failure =
      ::posix_spawnp(&pid, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw SystemError("run", command.arguments[0], failure);
  return pid;
}

/// Returns false if there was nothing to read. At the end of the stream, it stops polling it.
bool read_polled(pollfd& source, std::string& text) {
  if (source.revents == 0) return false;
  std::array<char, 16 * kib> block{};
  const auto count = ::read(source.fd, block.data(), block.size());
  if (count > 0) text.append(block.data(), count);
  if (count == 0) source.fd = -1;
  return count > 0;
}

}  // namespace

Captured capture(const Command& command, TimePoint deadline, Streams streams) {
  const auto& program = command.arguments.at(0);
  CapturePipe output(program);
  CapturePipe errors(program);
  const pid_t pid = spawn_in_this_group(command, output.writer, errors.writer, streams);
  output.writer = Fd();
  errors.writer = Fd();

  Captured captured;
  std::array<pollfd, 2> sources{
      {{output.reader.get(), POLLIN, 0}, {errors.reader.get(), POLLIN, 0}}};
  int status = 0;
  // The pipes' end is not awaited, since a program may leave them open in a child, such as a
  // browser.
  for (bool exited = false;;) {
    const bool too_much = captured.output.size() + captured.errors.size() > max_captured_size;
    if (too_much || Clock::now() >= deadline) {
      if (!exited && ::kill(pid, SIGKILL) == 0) ::waitpid(pid, nullptr, 0);
      throw Error("{} {}", program, too_much ? "printed over 64 MiB" : "did not end in time");
    }
    const int wait_ms = sources[0].fd < 0 ? 1 : 20;
    ::poll(sources.data(), sources.size(), exited ? 0 : wait_ms);
    const bool more_output = read_polled(sources[0], captured.output);
    if (read_polled(sources[1], captured.errors) || more_output) continue;
    if (exited) break;
    exited = ::waitpid(pid, &status, WNOHANG) != 0;
  }
  captured.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return captured;
}

std::string complaint_of(const Captured& captured) {
  const auto lines = trimmed(captured.errors);
  if (lines.empty()) return fmt::format("it exited with status {}", captured.status);
  return printable(lines.substr(lines.rfind('\n') + 1));
}

}  // namespace polydra::core
