#include "core/agent/driver.hpp"

#include "core/agent/node_claims.hpp"
#include "core/base/text.hpp"
#include "core/devices/cluster/event_recorder.hpp"
#include "core/devices/maintenance/cordons.hpp"
#include "core/frontends/device_plugin/device_plugin_frontend.hpp"
#include "core/frontends/dra/dra_frontend.hpp"
#include "core/frontends/standalone/standalone_frontend.hpp"

namespace polydra::core {
namespace {

// Adoption should precede registration, but a backend that hangs must not keep pods Terminating.
constexpr auto longest_wait_for_backend = 2s;
constexpr auto usual_registration_time = 10s;
// Another agent's death sends no event, and its sockets and its leader lock then fall to this one.
constexpr auto overlap_interval = 200ms;
// This is a fallback: each scan of devices and each change to the sockets wakes the job too.
constexpr auto slow_interval = 60s;

std::unique_ptr<Frontend> make_frontend(const FrontendParts& parts) {
  const auto mode = parts.context.config.mode;
  if (mode == Mode::standalone) return std::make_unique<StandaloneFrontend>(parts);
  if (mode == Mode::device_plugin) return std::make_unique<DevicePluginFrontend>(parts);
  return std::make_unique<DraFrontend>(parts);
}

}  // namespace

Driver::Driver(std::string name, const DriverEnvironment& environment)
    : name_(std::move(name)),
      environment_(environment),
      files_(environment.config.state_dir, name_),
      inventory_(files_, environment.config.timeouts.unknown_grace,
                 [this](const auto& before, const auto& now) { on_inventory_change(before, now); }),
      context_{environment.config, name_, files_, inventory_, backend_, environment.cluster},
      claims_(context_, environment.boot_id, claim_hooks()),
      sampler_({context_, claims_, environment.pod_resources, users_}),
      labeller_(context_),
      claim_status_({context_, claims_, environment.pod_resources, users_}, environment.events),
      frontend_(
          make_frontend({context_, claims_, environment.watcher, [this] { upkeep_.wake(); }})) {
  if (const auto saved = load_backend(files_)) {
    identity_.set({saved->name, usual_resource(saved->description, name_)});
    backend_.cleans_up = saved->description.calls.contains("unprepare");
    // A rival may have come since the last run, and only the backend's runner can tell.
    if (!saved->description.yields_to.empty()) yielded_ = Yielded::devices;
  }
  follow_cordons();
  claims_.start_repairs();
  watch_paths();
  upkeep_.start(name_, [this](const auto&) { return keep_up(); });
}

// These three can change the inventory, whose listener uses the members that are destroyed first.
Driver::~Driver() {
  upkeep_.stop();
  claims_.stop_repairs();
  inventory_.finish_storing();
}

Claims::Hooks Driver::claim_hooks() {
  return {.on_answer =
              [this](Verb verb, Duration duration, bool failed) {
                environment_.statistics.count_call(last_backend(), verb == Verb::prepare, duration,
                                                   failed);
                environment_.pod_resources.refresh_soon();
                claim_status_.wake();
              },
          .on_repair =
              [this] {
                upkeep_.wake();
                claim_status_.wake();
              }};
}

void Driver::watch_paths() {
  using Writes = PathWatcher::Writes;
  const auto& config = environment_.config;
  auto& watcher = environment_.watcher;
  watcher.add(config.cdi_dir, Writes::report,
              [this](const auto& entry) { claims_.spec_file_changed(entry); });
  for (const auto& file : {files_.devices(), cordons_file(config.state_dir)})
    watcher.add(file, Writes::ignore, [this](const auto&) { upkeep_.wake(); });
  watcher.add(config.feature_dir, Writes::ignore, [this](const auto& entry) {
    if (entry.empty() || entry.starts_with("polydra-")) labeller_.wake();
  });
  if (config.mode == Mode::dra && config.kubernetes.device_metadata) {
    watcher.add(claims_.metadata_dir(), Writes::ignore,
                [this](const auto& entry) { claims_.metadata_file_changed(entry); });
  }
  if (config.mode != Mode::device_plugin) return;
  watcher.add(config.kubernetes.kubelet_dir / "pods", Writes::ignore, [this](const auto&) {
    claims_.pods_changed();
    environment_.pod_resources.refresh_soon();
  });
}

void Driver::install(const Backend& backend, const BackendSettings& settings) {
  installed_ = true;
  yielded_ = Yielded::nothing;
  backend_.cleans_up = backend.offers("unprepare");
  shares_ = settings.shares;
  inventory_.offer(settings.exclude);
  save_backend(files_, {backend.name(), backend.description()});
  identity_.set({backend.name(), usual_resource(backend.description(), name_)});
  environment_.statistics.add_backend(backend.name());
  upkeep_.wake();
}

ScanOutcome Driver::scan(const std::shared_ptr<Backend>& backend, NodeLabels& labels,
                         bool prompted) {
  auto outcome = scan_into_inventory(context_, *backend, labels, shares_, [this](Duration timeout) {
    return claims_.held_devices(timeout);
  });
  if (outcome.failure) return outcome;
  if (backend_.get() != backend) {
    if (adopted_with_.lock() != backend && environment_.config.mode == Mode::dra) {
      claims_.adopt(*backend);
    }
    adopted_with_ = backend;
    backend_.fill(backend);
    has_scanned_ = true;
    heard_from_backend_ = true;
    claims_.backend_ready();
    sampler_.wake();
    labeller_.wake();
    prompted = true;
  }
  // Nodes can be renumbered, and vendor files replaced, with no change to the inventory.
  if (prompted) claims_.devices_changed();
  frontend_->scanned();
  // Most backends on a node have no hardware, and their polls should cost no more than they must.
  if (prompted || !inventory_.snapshot()->devices.empty()) upkeep_.wake();
  return outcome;
}

void Driver::backend_down(const std::string& reason) {
  backend_.vacate(reason);
  backend_.is_released = false;
  inventory_.backend_down(printable(reason, 500));
  heard_from_backend_ = true;
  upkeep_.wake();
}

void Driver::backend_resuming() { backend_.vacate("its backend is starting"); }

void Driver::backend_released() {
  backend_.is_released = true;
  inventory_.end_grace();
}

void Driver::uninstall() {
  installed_ = false;
  inventory_.withdraw();
  backend_down("its backend has been removed or disabled");
}

void Driver::yield(bool rival_has_name) {
  yielded_ = rival_has_name ? Yielded::devices_and_name : Yielded::devices;
  installed_ = false;
  inventory_.withdraw();
  backend_down("its backend is idle beside another program that serves its devices");
}

std::vector<std::string> Driver::problems() {
  const auto snapshot = inventory_.snapshot();
  if (!snapshot->offered || snapshot->devices.empty()) return {};
  auto problems = frontend_->problems();
  for (auto& problem : problems) problem = fmt::format("{}: {}", name_, problem);
  return problems;
}

bool Driver::stores_claims() {
  const auto snapshot = inventory_.snapshot();
  return environment_.config.mode != Mode::standalone && snapshot->offered &&
         !snapshot->devices.empty();
}

std::optional<Stall> Driver::stall() {
  return stores_claims() ? claims_.storage().stall() : std::nullopt;
}

void Driver::add_to(NodeReport& report) {
  const auto identity = identity_.get();
  const auto sample = sampler_.latest();
  std::vector<Record> records;
  try {
    records = claims_.cached_records();
  } catch (const Error& error) {
    report.readiness.notes.push_back(
        fmt::format("{}: its claims cannot be read: {}", name_, error.what()));
  }
  const auto snapshot = inventory_.snapshot();
  const auto assignments = environment_.pod_resources.get();
  const DriverFacts facts{identity.backend, name_,       identity.resource_name, *snapshot,
                          records,          assignments, sample.readings,        users_.get()};
  add_driver(report, facts);
  add_failures(report, facts, claims_.prepare_failures(), claims_.cleanup_failures());
  if (const auto socket = frontend_->rival_socket()) report.rival_sockets.push_back(*socket);
  for (auto& backend : report.backends) {
    if (backend.driver == name_) backend.readings_time = sample.time;
  }
}

void Driver::follow_cordons() {
  const auto& state_dir = environment_.config.state_dir;
  const std::lock_guard lock(cordons_mutex_);
  const auto stamp = stamp_of(cordons_file(state_dir));
  if (stamp == cordons_stamp_) return;
  try {
    inventory_.set_cordons(load_cordons(state_dir).of(name_));
    cordons_stamp_ = stamp;
    cordons_unread_.end();
  } catch (const Error& error) {
    cordons_unread_.begin(
        fmt::format("{}: changes to its cordons have no effect: {}", name_, error.what()));
  }
}

std::vector<std::string> Driver::pods_holding(const std::vector<std::string>& devices,
                                              const std::vector<Assignment>& assignments) {
  const auto snapshot = inventory_.snapshot();
  auto holders =
      holders_of({"", name_, identity_.get().resource_name, *snapshot, {}, assignments, {}});
  std::set<std::string> pods;
  for (const auto& device : devices) {
    for (const auto& holder : holders[device])
      pods.insert(holder.namespace_name + "/" + holder.pod);
  }
  return {pods.begin(), pods.end()};
}

std::vector<std::string> Driver::pods_granted(const std::vector<std::string>& devices) {
  const auto is_wanted = [&](const HeldDevice& held) {
    return std::ranges::count(devices, held.name) > 0;
  };
  std::vector<std::string> uids;
  for (const auto& grant : device_plugin_grants(
           environment_.config, name_, identity_.get().resource_name, *inventory_.snapshot())) {
    if (std::ranges::any_of(grant.devices, is_wanted)) uids.push_back(grant.pods.at(0));
  }
  return uids;
}

void Driver::stop_serving() {
  upkeep_.stop();
  frontend_->stop_offering();
  set_role(Role::none);
  frontend_->close();
}

TimePoint Driver::keep_up() {
  follow_cordons();
  const auto inventory_due = inventory_.tick();
  if (!inventory_.snapshot()->devices.empty()) environment_.on_having_devices();
  const auto storage_due = check_storage();
  return std::min({inventory_due, storage_due, keep_serving()});
}

TimePoint Driver::check_storage() {
  if (!stores_claims()) return never;
  if (const auto stuck = claims_.storage().stall()) {
    stalls_.update(fmt::format("{}: {}", name_, stuck->cause));
  } else {
    stalls_.clear();
  }
  return claims_.storage().tick();
}

// Most backends on a node have no hardware. Their drivers do not register until devices appear,
// which saves a gRPC server each, and leaves the name to any other driver.
bool Driver::is_needed_by_kubelet() {
  const bool is_idle = has_scanned_ && inventory_.snapshot()->devices.empty();
  return (installed_ && (!is_idle || claims_.is_in_kubelet_checkpoint())) ||
         claims_.may_have_records();
}

bool Driver::keep_frontend_open(Yielded yielded) {
  if (yielded == Yielded::nothing) return frontend_->keep_open(is_needed_by_kubelet());
  // Our own pods must still be able to end. Otherwise not even a dead socket is ours to remove.
  const bool needed = yielded == Yielded::devices && claims_.may_have_records();
  return (needed || frontend_->is_open()) && frontend_->keep_open(needed);
}

TimePoint Driver::keep_serving() {
  if (!heard_from_backend_ && Clock::now() < started_ + longest_wait_for_backend) {
    return started_ + longest_wait_for_backend;
  }
  // Recovery would make our own of each claim that the kubelet has under this driver's name.
  const Yielded yielded = yielded_;
  const bool may_recover = yielded == Yielded::nothing;
  if (!may_recover) recovered_ = false;
  if (may_recover && !recovered_) recover();
  bool overlapping = false;
  try {
    overlapping = keep_frontend_open(yielded);
  } catch (const Error&) {
    // Devices that no one will prepare must not be offered, least of all over a rival's.
    if (!frontend_->is_open()) set_role(Role::none);
    throw;
  }
  if (!leader_lock_) {
    leader_lock_ = FileLock::try_take(files_.leader_lock());
    // A standalone spec would let any container take devices that Kubernetes now allocates.
    if (leader_lock_ && environment_.config.mode != Mode::standalone) {
      remove_file(standalone_spec(environment_.config.cdi_dir, name_));
    }
  }
  set_role(leader_lock_ ? Role::leader : Role::standby);

  const auto causes = problems();
  unready_since_ = causes.empty() ? never : std::min(unready_since_, Clock::now());
  if (causes.empty() || Clock::now() - unready_since_ >= usual_registration_time)
    unready_.update(causes);
  const bool draining = frontend_->is_open() && !installed_;
  if (overlapping || !leader_lock_) return after(overlap_interval);
  return after(draining || !causes.empty() || (may_recover && !recovered_) ? 1s : slow_interval);
}

// A problem here must not keep us from serving: deleting pods may be what frees the disk.
void Driver::recover() {
  auto unsolved = claims_.recover();
  recovered_ = unsolved.empty();
  if (recovered_ && environment_.config.mode != Mode::dra) {
    unsolved = claims_.stranded_claims();
  }
  unrecovered_.update(unsolved);
}

void Driver::set_role(Role role) {
  leading_ = role == Role::leader;
  frontend_->set_role(role);
  claims_.set_leader(leading_);
  labeller_.set_active(leading_);
  claim_status_.set_active(leading_);
  if (!leading_) leader_lock_.reset();
}

void Driver::on_inventory_change(const Snapshot& before, const Snapshot& now) {
  frontend_->devices_changed();
  claims_.devices_changed();
  if (before.devices.empty()) sampler_.wake();
  labeller_.wake();
  claim_status_.wake();
  for (const auto& [known, others] : health_changes(before, now)) {
    auto event = health_event(name_, *known, others);
    log::write(event.warning ? log::Level::warning : log::Level::info, event.message,
               {{"driver", name_},
                {"device", known->device.name},
                {"health", to_string(known->health.health)},
                {"reason", known->health.reason}});
    // There is no leader before the first scan, whose findings need Events too.
    if (leading_ || !before.settled) environment_.events.record(std::move(event));
  }
  for (auto& event : cordon_events(name_, before, now)) {
    log::info("{}", event.message);
    if (leading_) environment_.events.record(std::move(event));
  }
}

}  // namespace polydra::core
