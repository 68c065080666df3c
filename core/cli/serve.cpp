#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "core/agent/agent.hpp"
#include "core/agent/reloading.hpp"
#include "core/agent/service_manager.hpp"
#include "core/cli/commands.hpp"

namespace polydra::core {
namespace {

// A backend stuck in the kernel cannot be reaped, and dying at any point is safe.
constexpr auto longest_shutdown = 20s;
// Not 1, which tells a service manager that starting again would not help.
constexpr int retry_status = 3;
constexpr auto longest_wait_for_specs = 30s;
constexpr auto kubeconfig_retry = 2s;

void apply_logging(const Config& config) {
  log::set_level(config.log_level);
  log::set_format(config.log_format);
}

/// The agent, through reloads, until a signal ends it.
class Service {
 public:
  explicit Service(const CommandLine& line) : line_(line), config_(load_config(line)) {
    apply_logging(config_);
    // Before the first thread, so that all of them inherit it.
    ::sigemptyset(&signals_);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&signals_, signal);
    ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  int run() {
    if (const auto file = awaited_kubeconfig()) {
      log::warn("the kubeconfig {} does not exist yet; if it never will, set kubernetes.kubeconfig",
                file->native());
      return retry_status;
    }
    agent_.emplace(config_);
    log::info("polydra {} is running on {}", POLYDRA_VERSION, config_.node_name);
    announce_ready();
    while (next_signal() == SIGHUP) {
      service_manager::reloading();
      reload();
      announce_ready();
    }
    service_manager::stopping();
    log::info("stopping; prepared claims and offered devices stay as they are");
    stop_agent();
    return 0;
  }

 private:
  // The kubelet's kubeconfig is written only when the node joins, and the service manager can wait
  // for that.
  [[nodiscard]] std::optional<fs::path> awaited_kubeconfig() const {
    const auto& files = config_.kubernetes.kubeconfigs;
    const bool awaited = heartbeat_ && config_.mode == Mode::dra && !files.empty() &&
                         std::none_of(files.begin(), files.end(), stamp_of);
    return awaited ? std::optional(files[0]) : std::nullopt;
  }

  void feed_watchdog() {
    if (heartbeat_) service_manager::alive(agent_->report());
  }

  int next_signal() {
    while (true) {
      Duration wait = heartbeat_.value_or(24h);
      if (agent_->lacks_api_server()) wait = std::min<Duration>(wait, kubeconfig_retry);
      const timespec limit{whole_seconds(wait), (wait % 1s) / 1ns};
      if (const int signal = ::sigtimedwait(&signals_, nullptr, &limit); signal > 0) return signal;
      if (agent_->lacks_api_server()) retry_kubeconfig();
      feed_watchdog();
    }
  }

  void retry_kubeconfig() {
    try {
      Statistics unused;
      const ClusterLink trial(config_, unused);
    } catch (const Error&) {
      return;  // The agent has said why.
    }
    stop_agent();
    agent_.emplace(config_);
    log::info("the API server is back");
  }

  // Units ordered after ours may start containers at once. A kubelet is never waited for.
  void announce_ready() {
    if (!heartbeat_) return;
    const auto deadline = after(config_.mode == Mode::standalone ? longest_wait_for_specs : 0s);
    while (Clock::now() < deadline && !agent_->readiness().problems.empty()) {
      feed_watchdog();
      pause_for(20ms, {});
    }
    feed_watchdog();
    service_manager::ready();
  }

  void reload() {
    const auto refuse = [](const std::exception& error) {
      log::write(log::Level::error,
                 fmt::format("not reloaded, so the old configuration stays: {}", error.what()));
    };
    Config next;
    try {
      next = load_checked();
    } catch (const std::exception& error) {
      return refuse(error);
    }
    if (needs_restart(config_, next)) {
      // A mistake in the new settings must not cost a port that works.
      const auto metrics_port = agent_->lacks_metrics_port() ? Agent::MetricsPort::optional
                                                             : Agent::MetricsPort::required;
      stop_agent();
      try {
        agent_.emplace(next, metrics_port);
      } catch (const std::exception& error) {
        agent_.emplace(config_);
        return refuse(error);
      }
      remove_stranded_specs(config_, next);
    }
    config_ = std::move(next);
    apply_logging(config_);
    log::info("reloaded the configuration");
  }

  Config load_checked() {
    std::error_code missing;
    if (line_.config_file && fs::is_other(*line_.config_file, missing)) {
      throw Error("{} is not a file that can be read again", *line_.config_file);
    }
    auto next = load_config(line_);
    if (!needs_restart(config_, next)) return next;
    auto trial = std::async(std::launch::async, [&] { require_usable(config_, next); });
    while (trial.wait_for(heartbeat_.value_or(1h)) != std::future_status::ready) feed_watchdog();
    trial.get();
    return next;
  }

  void stop_agent() {
    std::signal(SIGALRM, [](int) { std::_Exit(retry_status); });
    ::alarm(static_cast<unsigned>(whole_seconds(longest_shutdown)));
    agent_.reset();
    ::alarm(0);
  }

  const CommandLine& line_;
  Config config_;
  const std::optional<Duration> heartbeat_ = service_manager::heartbeat();
  sigset_t signals_{};
  std::optional<Agent> agent_;
};

}  // namespace

int serve(const CommandLine& line) {
  // An arena for each short-lived thread would be most of the agent's memory.
  ::mallopt(M_ARENA_MAX, 2);
  raise_descriptor_limit();
  return Service(line).run();
}

}  // namespace polydra::core
