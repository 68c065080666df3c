#include "nvidia/driver/programs.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <polydra/common/sysfs.hpp>
#include <polydra/trust.hpp>

namespace polydra::nvidia {
namespace {

struct Command {
  /// The directory to run it in as its "/"; empty for this process's own.
  Path new_root;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  unsigned timeout_seconds;
};

std::vector<char*> null_ended(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

[[noreturn]] void become(const Command& command, char** arguments, char** environment, int output) {
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  sigset_t none{};
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::alarm(command.timeout_seconds);
  if (command.new_root.empty() || (::chroot(command.new_root.c_str()) == 0 && ::chdir("/") == 0))
    ::execve(arguments[0], arguments, environment);
  const std::string_view cause = ::strerrordesc_np(errno);
  ::_exit(::write(STDERR_FILENO, cause.data(), cause.size()) < 0 ? 126 : 127);
}

void run(Command command) {
  const common::Descriptor output(::memfd_create("output", MFD_CLOEXEC));
  auto arguments = null_ended(command.arguments);
  auto environment = null_ended(command.environment);
  const pid_t child = output ? ::fork() : -1;
  if (child == 0) become(command, arguments.data(), environment.data(), output.get());
  if (child < 0) common::throw_errno("run", command.arguments[0]);
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) < 0)
    common::throw_errno("wait for", command.arguments[0]);
  if (status == 0) return;
  std::string said(400, ' ');
  said.resize(std::max<ssize_t>(::pread(output.get(), said.data(), said.size(), 0), 0));
  std::ranges::replace(said, '\n', ' ');
  const bool is_late = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
  throw std::runtime_error(fmt::format(
      "{} {}: {}", fmt::join(command.arguments, " "),
      is_late ? fmt::format("did not end in {} s", command.timeout_seconds) : "has failed",
      common::trim(said)));
}

Path trusted_program(const DriverRoot& root, const std::string& name) {
  const auto found = root.find_program(name);
  const auto real = found ? root.resolve(*found) : std::nullopt;
  if (!real) {
    throw std::runtime_error(fmt::format(
        "the driver root {} has no {}; install the driver's programs", root.path().string(), name));
  }
  require_trusted_file(root.local(*real));
  return *real;
}

}  // namespace

void run_nvidia_smi(const Driver& driver, const std::vector<std::string>& arguments) {
  // A search path would also give it the machine's C library, which need not suit the agent's.
  Command command{.arguments = {driver.root.local(trusted_program(driver.root, "nvidia-smi"))},
                  .environment = {"LD_PRELOAD=" + driver.root.local(driver.nvml).string()},
                  .timeout_seconds = 60};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  run(std::move(command));
}

// It runs modprobe, which needs the root's own modules and configuration.
void load_uvm_module(const Driver& driver) {
  const auto root = driver.root.local("/").lexically_normal();
  run({.new_root = root == "/" ? Path() : root,
       .arguments = {trusted_program(driver.root, "nvidia-modprobe"), "-u", "-c", "0"},
       .timeout_seconds = 5});
}

}  // namespace polydra::nvidia
