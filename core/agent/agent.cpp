#include "core/agent/agent.hpp"

#include <algorithm>
#include <future>

#include "core/backend/supervisor/backend_files.hpp"
#include "core/backend/uevents.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {
namespace {

// A backend that takes longer to describe itself starts on its own, without holding up the others.
constexpr auto longest_wait_for_descriptions = 1s;
constexpr auto longest_drain = 5s;
// Long enough for most copies to finish, so that half a file is rarely even looked at.
constexpr auto settling_time = 50ms;
constexpr auto fallback_interval = 60s;
constexpr auto listen_retry = 2s;

Config with_state_dir(Config config) {
  try {
    make_directories(config.state_dir);
  } catch (const Error& error) {
    throw Error("{}; run as root, or set state_dir", error.what());
  }
  return config;
}

}  // namespace

Agent::Agent(Config config, MetricsPort metrics_port)
    : config_(with_state_dir(std::move(config))),
      link_(link_to_cluster()),
      events_(cluster()),
      pod_resources_(
          config_,
          [this] {
            const auto all = drivers_.all();
            return config_.mode == Mode::device_plugin ||
                   std::ranges::any_of(
                       all, [](Driver* driver) { return driver->claims().may_have_records(); });
          },
          [this] {
            for (auto* driver : drivers_.all()) driver->holders_changed();
          }),
      watcher_(
          [this](const auto& shortage) { shortage ? polling_.begin(*shortage) : polling_.end(); }),
      requests_(cluster(), config_.state_dir),
      drivers_({config_, read_boot_id(config_.host_root), cluster(), events_, pod_resources_,
                statistics_, watcher_, [this] { requests_.want(); }},
               installed_backends(config_.backend_dir)),
      labels_(cluster(), [this] { scan_soon(); }),
      maintenance_(config_, requests_, drivers_, events_, [this] { scan_soon(); }) {
  try {
    watching_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
    start_backends(metrics_port);
  } catch (...) {
    shut_down();
    throw;
  }
}

Agent::~Agent() { shut_down(); }

void Agent::watch(const std::stop_token& stop) {
  name_thread("watch files");
  const std::stop_callback interrupt(stop, [this] { watcher_.interrupt(); });
  // Where this is refused, the backends' processes are refused too, report it, and keep running.
  const auto uevents = open_uevents();
  // Events come in bursts, and waking this thread for each would slow whoever causes them.
  while (pause_for(2ms, stop)) {
    pollfd source{uevents.get(), POLLIN, 0};
    watcher_.wait({&source, 1});
    if (source.revents == 0 || !next_uevent_concerns_hardware(source.fd)) continue;
    const std::lock_guard lock(mutex_);
    for (const auto& runner : runners_) runner.second->hardware_may_have_changed();
  }
}

std::unique_ptr<ClusterLink> Agent::link_to_cluster() {
  if (!uses_api_server(config_)) return nullptr;
  try {
    return std::make_unique<ClusterLink>(config_, statistics_);
  } catch (const Error& error) {
    if (config_.mode == Mode::dra) throw;
    unlinked_.begin(
        fmt::format("without the API server, there are no Events or per-pod metrics, and backends "
                    "get no node labels: {}",
                    error.what()));
    return nullptr;
  }
}

void Agent::open_metrics_port(MetricsPort need) {
  if (!config_.listen || status_server_) return;
  try {
    status_server_.emplace(
        config_, StatusSources{[this] { return readiness(); }, [this] { return report(); },
                               statistics_, [this] { return readiness().restart_reasons; }});
    port_closed_.end();
  } catch (const Error& error) {
    if (need == MetricsPort::required) throw;
    port_closed_.begin(
        fmt::format("there are no metrics, status page or HTTP probes: {}", error.what()));
  }
  lacks_metrics_port_ = !status_server_;
}

void Agent::start_backends(MetricsPort metrics_port) {
  const auto installed = installed_backends(config_.backend_dir);
  for (const auto& warning : check_backend_names(config_, installed)) log::warn("{}", warning);
  if (installed.empty()) log::warn("there is no backend in {} yet", config_.backend_dir.native());
  for (const auto& name : installed) add_runner(name);

  const auto deadline = after(longest_wait_for_descriptions);
  TextMap wanted;
  for (const auto& [name, runner] : runners_) {
    if (const auto driver = runner->wait_until_described(deadline)) wanted[name] = *driver;
  }
  open_metrics_port(metrics_port);
  for (const auto& directory : {config_.state_dir, config_.probe_dir}) {
    if (!directory.empty()) report_servers_.emplace_back(directory, [this] { return report(); });
  }
  // In the order of their names, so that the same backend wins a contested name on every node.
  for (const auto& [backend, driver] : wanted) {
    try {
      drivers_.assign(driver, backend);
    } catch (const Error&) {
      // Its runner meets the same refusal, and reports it.
    }
  }
  drivers_.uninstall_unassigned();
  for (const auto& runner : runners_) runner.second->admit();
  for (const auto& directory : config_.backend_dir.directories) {
    watcher_.add(directory, PathWatcher::Writes::report,
                 [this](const auto&) { backend_watch_.wake(settling_time); });
  }
  watcher_.add(release_dir(config_.state_dir), PathWatcher::Writes::ignore,
               [this](const auto& entry) {
                 const std::lock_guard lock(mutex_);
                 for (const auto& [name, runner] : runners_) {
                   if (entry.empty() || between(entry, name, release_request_suffix) == "")
                     runner->release_may_be_requested();
                 }
               });
  watch_for_rivals();
  pod_resources_.start();
  maintenance_.start();
  requests_.start([this] {
    maintenance_.wake();
    const std::lock_guard lock(mutex_);
    for (const auto& runner : runners_) runner.second->rollout_may_have_changed();
  });
  watcher_.add(report_socket(config_.state_dir), PathWatcher::Writes::ignore,
               [this](const auto&) { backend_watch_.wake(settling_time); });
  backend_watch_.start("looking for backends",
                       [this](const auto&) { return follow_backend_files(); });
}

void Agent::watch_for_rivals() {
  const auto& kubernetes = config_.kubernetes;
  const auto places = config_.mode == Mode::standalone
                          ? cdi_directories(config_)
                          : std::set{kubernetes.registrar_dir, kubernetes.device_plugins_dir};
  for (const auto& place : places) {
    watcher_.add(place, PathWatcher::Writes::report, [this](const auto& entry) {
      if (entry.starts_with("polydra-") || entry.starts_with('.')) return;
      const std::lock_guard lock(mutex_);
      for (const auto& runner : runners_) runner.second->rivals_may_have_changed();
    });
  }
}

BackendRunner& Agent::add_runner(const std::string& name) {
  const std::lock_guard lock(mutex_);
  backend_stamps_[name] = stamp_of(backend_file(config_.backend_dir, name));
  return *(runners_[name] = std::make_unique<BackendRunner>(name, config_, drivers_, labels_,
                                                            requests_, watcher_));
}

// A runner outlives its file: ending one could mean waiting for a process stuck in the kernel.
TimePoint Agent::follow_backend_files() {
  open_metrics_port(MetricsPort::optional);
  bool listening = !lacks_metrics_port_;
  for (auto& server : report_servers_) listening = server.keep_listening() && listening;
  for (const auto& name : installed_backends(config_.backend_dir)) {
    if (!runners_.contains(name)) add_runner(name).admit();
  }
  bool changed = false;
  for (auto& [name, stamp] : backend_stamps_) {
    const auto file = backend_file(config_.backend_dir, name);
    follow_link(file);
    const auto now = stamp_of(file);
    changed = std::exchange(stamp, now) != now || changed;
  }
  // Every runner is told, since one backend's removal may free the driver name that another is
  // waiting for.
  for (const auto& runner : runners_) {
    if (changed) runner.second->recheck_file();
  }
  return after(listening ? fallback_interval : listen_retry);
}

// The target of a symbolic link changes without an event in the link's directory.
void Agent::follow_link(const fs::path& file) {
  constexpr int most_hops = 8;
  auto path = file;
  std::error_code no_link;
  for (int hop = 0; hop < most_hops && fs::is_symlink(path, no_link); ++hop) {
    path = path.parent_path() / fs::read_symlink(path, no_link);
    if (!link_targets_.insert(path).second) continue;
    watcher_.add(path, PathWatcher::Writes::report,
                 [this](const auto&) { backend_watch_.wake(settling_time); });
  }
}

void Agent::add_stalls(Readiness& readiness) {
  const auto add = [&](const std::optional<Stall>& stall) {
    // Drivers share their disk, and so its stalls.
    if (!stall || std::ranges::count(readiness.stalls, stall->cause) > 0) return;
    readiness.problems.push_back(stall->cause);
    readiness.stalls.push_back(stall->cause);
    if (stall->restart_helps) readiness.restart_reasons.push_back(stall->cause);
  };
  add(descriptors_.stall());
  for (auto* driver : drivers_.all()) add(driver->stall());
}

Readiness Agent::readiness() {
  Readiness readiness;
  add_stalls(readiness);
  readiness.degradations = Degradation::all();
  if (auto lost = events_.problem(); !lost.empty()) readiness.degradations.push_back(lost);
  readiness.notes = readiness.degradations;
  // Backends go first. A driver has nothing to wait for until its backend's first scan, so in the
  // other order a scan that ends in between would look like a driver that is ready.
  std::vector<std::string> of_backends;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& runner : runners_) {
      if (const auto status = runner.second->status())
        (status->blocks_readiness ? of_backends : readiness.notes).push_back(status->problem);
      for (auto& note : runner.second->notes()) readiness.notes.push_back(std::move(note));
    }
  }
  for (auto* driver : drivers_.all())
    std::ranges::move(driver->problems(), std::back_inserter(readiness.problems));
  std::ranges::move(of_backends, std::back_inserter(readiness.problems));
  return readiness;
}

NodeReport Agent::report() {
  NodeReport report{config_.node_name, config_.mode, POLYDRA_VERSION, readiness()};
  report.can_release = true;
  report.has_cordons = true;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& runner : runners_) {
      if (auto backend = runner.second->report()) report.backends.push_back(std::move(*backend));
    }
  }
  for (auto* driver : drivers_.all()) driver->add_to(report);
  return report;
}

void Agent::scan_soon() {
  const std::lock_guard lock(mutex_);
  for (const auto& runner : runners_) runner.second->scan_soon();
}

void Agent::shut_down() {
  requests_.stop();
  maintenance_.stop();
  backend_watch_.stop();
  status_server_.reset();
  report_servers_.clear();
  pod_resources_.stop();
  watching_ = {};
  labels_.stop();
  const auto drivers = drivers_.all();
  std::vector<std::future<void>> drained;
  drained.reserve(drivers.size());
  for (auto* driver : drivers) {
    // It is deferred only if the node is out of threads.
    drained.push_back(std::async(std::launch::async | std::launch::deferred,
                                 [driver] { driver->stop_serving(); }));
  }
  const auto deadline = after(longest_drain);
  for (const auto& driver : drained) driver.wait_until(deadline);
  for (auto* driver : drivers) driver->abandon_work();
  runners_.clear();
  for (const auto& driver : drained) driver.wait();
}

}  // namespace polydra::core
