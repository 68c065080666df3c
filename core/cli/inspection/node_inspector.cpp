#include "core/cli/inspection/node_inspector.hpp"

#include <algorithm>

#include "core/agent/rivals.hpp"
#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/text.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/frontends/kubelet/pod_resources.hpp"
#include "core/status/report/assembly.hpp"
#include "core/status/report/exchange.hpp"
#include "core/status/sampler.hpp"

namespace polydra::core {
namespace {

constexpr auto request_timeout = 3s;

NodeView ask_agent(const fs::path& state_dir) {
  try {
    auto report = ask_running_agent(state_dir);
    return report ? NodeView{std::move(*report), AgentState::answering} : NodeView();
  } catch (const SystemError& error) {
    return {{},
            error.code() == EACCES ? AgentState::permission_denied : AgentState::unresponsive,
            error.what()};
  } catch (const std::exception& error) {
    return {{}, AgentState::unresponsive, error.what()};
  }
}

std::vector<Assignment> ask_kubelet(const Config& config) {
  try {
    if (config.mode == Mode::standalone) return {};
    return PodLister(config.kubernetes.kubelet_dir).list(after(request_timeout)).assignments;
  } catch (const Error& error) {
    log::debug("{}", error.what());  // The records still name the pods.
    return {};
  }
}

TextMap read_node_labels(const Config& config) {
  if (config.mode == Mode::standalone) return {};
  ApiClient api(find_cluster_access(config.kubernetes.kubeconfigs), {});
  return Cluster(api, config.node_name).node({after(request_timeout)}).labels;
}

const BackendReport* backend_of(const NodeReport& report, const std::string& driver) {
  const auto found = std::ranges::find(report.backends, driver, &BackendReport::driver);
  return found == report.backends.end() ? nullptr : &*found;
}

KnownDevices merge_with_scan(const StoredDriver& stored, Scan scan) {
  TextMap held;
  for (const auto& record : stored.records) {
    for (const auto& device : record.devices) held[device.name] = device.hardware_id;
  }
  auto devices = merged(stored.devices, scan.devices, held, scan.configured_away);
  for (auto& known : devices) {
    const auto& id = known.device.hardware_id;
    const auto stored_health = known.health.health;
    known.health =
        known.present ? scan.health[id] : health_of_absent(id, scan.health, scan.configured_away);
    if (known.health.health != stored_health) known.since = 0;
  }
  return devices;
}

KnownDevices with_unknown_health(KnownDevices devices, const std::string& problem) {
  for (auto& known : devices) {
    if (known.health.health >= Health::unknown) continue;
    known.health = {Health::unknown, problem};
    known.since = 0;
  }
  return devices;
}

std::vector<Reading> measure(Backend& backend, const std::vector<Record>& records,
                             Readiness& readiness) {
  std::vector<Usage> usages;
  for (const auto& record : records) {
    for (const auto& device : record.devices) {
      if (!device.admin && record.phase == Phase::prepared)
        usages.push_back({device.hardware_id, record.claim.uid});
    }
  }
  try {
    std::vector<std::string> ignored_problems;
    return usable_readings(backend.telemetry(usages), ignored_problems);
  } catch (const Error& error) {
    readiness.notes.push_back(
        fmt::format("backend {} gives no readings: {}", backend.name(), error.what()));
    return {};
  }
}

}  // namespace

NodeInspector::NodeInspector(Config config) : config_(std::move(config)) {
  check_backend_names(config_, installed_backends(config_.backend_dir));
}

NodeView NodeInspector::inspect(Backends backends) {
  auto view = ask_agent(config_.state_dir);
  if (view.agent == AgentState::answering) {
    opened_.clear();
    return view;
  }
  view.stored = read_stored_state(config_.state_dir);
  const auto assignments = ask_kubelet(config_);
  // A backend's turn may come before that of the one to which it must leave its driver name.
  for (must_start_over_ = true; std::exchange(must_start_over_, false);) {
    view.report = {config_.node_name, config_.mode, POLYDRA_VERSION};
    for (const auto& name : installed_backends(config_.backend_dir)) {
      if (backends == Backends::open && is_enabled(config_, name))
        add_backend(view, name, assignments);
    }
  }
  // A driver whose backend was removed or disabled, or is idle, can still have claims.
  for (const auto& [driver, stored] : view.stored.drivers) {
    const auto* backend = backend_of(view.report, driver);
    if (backend != nullptr && !is_idle(*backend)) continue;
    const Snapshot withdrawn{.offered = false, .devices = stored.devices};
    add_driver(view.report, {stored.backend.name,
                             driver,
                             usual_resource(stored.backend.description, driver),
                             withdrawn,
                             stored.records,
                             assignments,
                             {}});
  }
  return view;
}

NodeInspector::Opened& NodeInspector::open(const std::string& name, BackendReport& report,
                                           const NodeView& view) {
  auto& opened = opened_[name];
  if (!opened.backend) {
    opened.backend = std::make_unique<InspectedBackend>(backend_file(config_.backend_dir, name),
                                                        config_.timeouts);
    opened.settings = settings_for(config_, name, (*opened.backend)->describe());
  }
  const auto& driver = opened.settings.driver_name;
  const auto* other = backend_of(view.report, driver);
  const auto stored = view.stored.drivers.find(driver);
  const bool has_claims = stored != view.stored.drivers.end() &&
                          stored->second.backend.name == name && !stored->second.records.empty();
  if (!has_claims && gives_way((*opened.backend)->description(), opened.settings)) {
    auto& taker = gives_way_to_[name];
    if (other != nullptr) taker = other->name;
    if (!taker.empty()) {
      report.up = true;
      report.problem = gave_way_text(name, taker, driver);
      return opened;
    }
  }
  if (other != nullptr) {
    const auto earlier = gives_way_to_.find(other->name);
    if (earlier != gives_way_to_.end() && earlier->second.empty()) {
      earlier->second = name;
      must_start_over_ = true;
    }
    throw Error("backend {} has the same driver name, {}; set driver_name for one of them",
                other->name, other->driver);
  }
  report.driver = opened.settings.driver_name;
  report.version = (*opened.backend)->description().version;
  const auto own = stored == view.stored.drivers.end() ? KnownDevices() : stored->second.devices;
  if (const auto rival =
          RivalWatch(config_, name).peek((*opened.backend)->description(), opened.settings, own)) {
    report.up = true;
    report.problem = rival->message;
  } else if (!std::exchange(opened.is_open, true)) {
    (*opened.backend)->open(config_, opened.settings, Backend::Access::read_only);
  }
  return opened;
}

Scan NodeInspector::scan(Backend& backend, std::int64_t shares, Readiness& readiness) {
  auto result = backend.scan({node_labels_});
  if (result.wants_node_labels && !node_labels_) {
    try {
      node_labels_ = read_node_labels(config_);
    } catch (const Error& error) {
      node_labels_.emplace();
      readiness.notes.push_back(fmt::format("backend {} was scanned without the node's labels: {}",
                                            backend.name(), error.what()));
    }
    result = backend.scan({node_labels_});
  }
  auto valid = validated(std::move(result.scan), config_.host_root, shares);
  if (!result.failure) return valid;
  valid.problems.insert(valid.problems.begin(), *result.failure);
  throw Error("listing its devices failed: {}", join(valid.problems, "; "));
}

void NodeInspector::add_backend(NodeView& view, const std::string& name,
                                const std::vector<Assignment>& assignments) {
  auto& readiness = view.report.readiness;
  BackendReport report{name};
  Snapshot snapshot;
  std::vector<Reading> readings;
  std::string resource_name;
  try {
    auto& [backend, settings, is_open] = open(name, report, view);
    if (is_idle(report)) {
      opened_.erase(name);
      return view.report.backends.push_back(report);
    }
    const auto& stored = view.stored.drivers[report.driver];
    resource_name = usual_resource((*backend)->description(), report.driver);
    const auto found = scan(**backend, settings.shares, readiness);
    snapshot = {.devices = merge_with_scan(stored, found),
                .excluded = settings.exclude,
                .notices = found.notices};
    for (const auto& problems : {found.problems, snapshot.exclusion_problems()}) {
      for (const auto& text : problems) readiness.notes.push_back("backend " + name + ": " + text);
    }
    readings = measure(**backend, stored.records, readiness);
    report.up = true;
  } catch (const ConfigError&) {
    throw;
  } catch (const Error& error) {
    report.problem = fmt::format("backend {} is down: {}", name, error.what());
    snapshot.excluded = opened_[name].settings.exclude;
    opened_.erase(name);
    for (const auto& [driver, stored] : view.stored.drivers) {
      const bool belonged_to_it =
          stored.backend.name == name && backend_of(view.report, driver) == nullptr;
      if (report.driver.empty() ? !belonged_to_it : driver != report.driver) continue;
      report.driver = driver;
      resource_name = usual_resource(stored.backend.description, driver);
      snapshot.devices = with_unknown_health(stored.devices, report.problem);
    }
  }
  spread_over_overlaps(snapshot.devices);
  snapshot.widen_exclusion();
  snapshot.cordons = view.stored.cordons.of(report.driver);
  snapshot.widen_cordons();
  view.report.backends.push_back(report);
  if (report.driver.empty()) return;
  add_driver(view.report, {name, report.driver, resource_name, snapshot,
                           view.stored.drivers[report.driver].records, assignments, readings});
}

}  // namespace polydra::core
