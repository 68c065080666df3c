#include <malloc.h>

#include <csignal>

#include "core/agent/agent.hpp"
#include "core/cli/commands.hpp"

namespace polydra::core {

int serve(const CommandLine& line) {
  auto config = load_config(line);
  log::set_level(config.log_level);
  log::set_format(config.log_format);
  constexpr unsigned longest_shutdown_seconds = 20;
  // An arena for each short-lived thread would be most of the agent's memory.
  ::mallopt(M_ARENA_MAX, 2);
  // Before the first thread, so that all of them inherit it.
  sigset_t endings;
  ::sigemptyset(&endings);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&endings, signal);
  ::pthread_sigmask(SIG_BLOCK, &endings, nullptr);

  const auto node = config.node_name;
  const Agent agent(std::move(config));
  log::info("polydra {} is running on {}", POLYDRA_VERSION, node);
  int received = 0;
  ::sigwait(&endings, &received);
  log::info("stopping; prepared claims and published devices stay as they are");
  // A backend stuck in the kernel cannot be reaped, and dying at any point is safe.
  std::thread([=] {
    ::sleep(longest_shutdown_seconds);
    std::_Exit(1);
  }).detach();
  return 0;
}

}  // namespace polydra::core
