#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "controller/cli/commands.hpp"
#include "controller/cli/webhooks.hpp"
#include "controller/configs/config_keeper.hpp"
#include "controller/eviction/evictor.hpp"
#include "controller/maintenance/jobs.hpp"
#include "controller/node_pools/lifecycle/provisioner.hpp"
#include "controller/rollouts/rollout_runner.hpp"
#include "controller/runtime/election.hpp"
#include "core/kube/metrics_port.hpp"

namespace polydra::controller {
namespace {

constexpr int lost_lease_status = 3;
// A wave of evictions leaves connections for the Lease and the other jobs.
constexpr std::size_t most_requests = eviction::Evictor::most_at_once + 8;

constexpr Metric api_requests{"api_requests_total",
                              "Requests to the API server; a watch counts when it ends."};
constexpr Metric leader_gauge{"leader", "1 if this replica is the one that acts."};
constexpr Metric cache_gauge{"cache_current",
                             "0 while a resource cannot be watched; the jobs that need it wait."};
constexpr Metric build_gauge{"build_info", "1, with the version."};

/// Starts the enabled jobs that only the leader runs. Each runs until its handle is destroyed.
std::vector<std::shared_ptr<void>> start_leader_jobs(const Config& config, const Context& context) {
  std::vector<std::shared_ptr<void>> jobs;
  if (config.evicts) jobs.push_back(std::make_shared<eviction::Evictor>(context));
  if (config.node_pools.enabled) jobs.push_back(start_node_pools(config.node_pools, context));
  if (config.configs.keeps_agents)
    jobs.push_back(std::make_shared<ConfigKeeper>(context, config.configs));
  if (config.configs.rolls_out) jobs.push_back(start_rollouts(config.configs, context));
  if (config.labels_nodes) jobs.push_back(start_node_labels(context));
  if (config.keeps_node_conditions) jobs.push_back(maintenance::start_node_conditions(context));
  if (config.repair.enabled) jobs.push_back(maintenance::start_repairs(config.repair, context));
  return jobs;
}

/// Keeps what `start` returns until the process is asked to stop.
template <class Start>
int run_until_signalled(const Start& start) {
  // The signals are blocked before the first thread starts, so that all threads inherit the mask.
  sigset_t signals{};
  ::sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT}) ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto running = start();
  int signal = 0;
  ::sigwait(&signals, &signal);
  log::info("stopping");
  return 0;
}

class Controller {
 public:
  explicit Controller(const Config& config)
      : config_(config),
        client_(core::find_cluster_access(config.kubeconfigs), {.connections = most_requests},
                observer()) {
    if (config.wiring.enabled || config.tpu_limits.enabled)
      webhooks_.emplace(config, observer(), caches_, metrics_);
    if (config.listen) {
      pages_.emplace(core::metrics_port_options(*config.listen, config.metrics_security,
                                                config.kubeconfigs, observer()),
                     pages());
    }
    log::info("polydra-controller {} is running, in the namespace {}", POLYDRA_VERSION,
              config.own_namespace);
    if (config.elects) {
      election_thread_ = std::jthread([this](const std::stop_token& stop) { run_election(stop); });
    } else {
      jobs_ = start_leader_jobs(config_, context_);
    }
  }

  ~Controller() {
    election_thread_ = {};
    stop_.request_stop();
    jobs_.clear();
    election_.release();
  }

 private:
  core::ApiClient::RequestObserver observer() {
    return [this](const core::Request& request, long status) {
      metrics_.count(api_requests, core::request_labels(request.method, request.path, status));
    };
  }

  [[nodiscard]] bool is_leader() const { return !config_.elects || election_.is_leader(); }

  void run_election(const std::stop_token& stop) {
    core::name_thread("election");
    const auto lead = [this] {
      log::info("leading");
      jobs_ = start_leader_jobs(config_, context_);
    };
    if (election_.run(lead, stop)) return;
    // No job may go on beside the next leader, and every job recovers from an abrupt exit.
    log::write(log::Level::error,
               fmt::format("lost the leader lease {}; exiting", config_.lease_name));
    std::_Exit(lost_lease_status);
  }

  core::Page readiness() {
    std::vector<std::string> problems;
    std::vector<std::string> notes{is_leader() ? "leading" : "standing by"};
    if (auto problem = election_.problem(); config_.elects && !problem.empty())
      problems.push_back(std::move(problem));
    if (auto problem = webhooks_ ? webhooks_->problem() : ""; !problem.empty())
      problems.push_back(std::move(problem));
    // An unsynced cache is only a note, since being unready would take the webhook out of its
    // Service.
    for (const auto& [resource, synced] : caches_.sync_status()) {
      if (!synced) notes.push_back("waiting for a list of " + resource);
    }
    return core::readiness_page(problems, notes);
  }

  core::Page metrics() {
    std::map<TextMap, double> caches;
    for (const auto& [resource, synced] : caches_.sync_status())
      caches[{{"resource", resource}}] = synced ? 1 : 0;
    metrics_.set(cache_gauge, caches);
    metrics_.set(leader_gauge, {{TextMap(), is_leader() ? 1 : 0}});
    metrics_.set(build_gauge, {{TextMap{{"version", POLYDRA_VERSION}}, 1}});
    return {metrics_.render(), core::metrics_type};
  }

  // The probes need no token, so their bodies must name nothing of a tenant's.
  core::Routes pages() {
    return {{"/healthz", {[](const auto&) { return core::Page{"ok\n"}; }}},
            {"/readyz", {[this](const auto&) { return readiness(); }}},
            {"/metrics", {.answer = [this](const auto&) { return metrics(); }, .guarded = true}}};
  }

  const Config& config_;
  std::stop_source stop_;
  Metrics metrics_;
  core::ApiClient client_;
  Election election_{client_, {config_.own_namespace, config_.lease_name}, config_.lease_duration};
  Api leader_api_{client_, stop_.get_token(), [this] {
                    if (!is_leader()) throw Error("this replica is no longer the leader");
                  }};
  Caches caches_{leader_api_, config_.own_namespace};
  Events events_{leader_api_};
  const Context context_{leader_api_, caches_, events_, metrics_, config_.own_namespace};
  std::optional<Webhooks> webhooks_;
  std::optional<core::HttpServer> pages_;
  std::vector<std::shared_ptr<void>> jobs_;
  std::jthread election_thread_;
};

}  // namespace

int run(const Config& config) {
  check_node_pool_settings(config.node_pools);
  if (config.listen) core::require_usable(config.metrics_security);
  return run_until_signalled([&] { return Controller(config); });
}

int report_node(const Config& config, const ReporterOptions& options) {
  std::optional<core::ApiClient> client;
  return run_until_signalled([&] {
    client.emplace(core::find_cluster_access(config.kubeconfigs), core::RateLimit());
    return start_reporter(*client, options);
  });
}

}  // namespace polydra::controller
