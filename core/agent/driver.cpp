#include "core/agent/driver.hpp"

#include "core/agent/health_news.hpp"
#include "core/claims/recovery.hpp"
#include "core/state/saved_backend.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

// Adoption should precede registration, but a backend that hangs must not keep pods Terminating.
constexpr auto longest_wait_for_backend = 2s;
constexpr auto usual_registration_time = 10s;
// Another agent's death sends no event, and its sockets and its lead then fall to us.
constexpr auto overlap_interval = 200ms;
constexpr auto slow_interval = 10s;

}  // namespace

Driver::Driver(std::string name, const DriverEnvironment& environment)
    : name_(std::move(name)),
      environment_(environment),
      files_(environment.config.state_dir, name_),
      ledger_(files_, environment.boot_id),
      specs_(environment.config.cdi_dir, name_, environment.config.node_name),
      inventory_(files_, environment.config.timeouts.unknown_grace,
                 [this](const auto& before, const auto& now) { on_inventory_change(before, now); }),
      context_{environment.config, name_, files_, ledger_, specs_, inventory_, backend_,
               environment.cluster},
      publisher_({name_, environment.config.node_name, environment.config.on_unhealthy}, inventory_,
                 environment.cluster),
      spec_repair_(context_),
      janitor_(context_,
               [this] {
                 spec_repair_.check_all();
                 upkeep_.wake();
               }),
      collector_(context_,
                 [this] {
                   spec_repair_.check_all();
                   janitor_.wake();
                 }),
      service_(context_, {.on_leftovers = [this] { janitor_.wake(); },
                          .on_busy =
                              [this] {
                                collector_.wake();
                                janitor_.wake();
                              }}) {
  if (const auto saved = load_backend(files_)) {
    last_backend_ = saved->name;
    backend_.cleans_up = saved->description.calls.contains("unprepare");
  }
  using Writes = PathWatcher::Writes;
  const auto& config = environment.config;
  environment.watcher.add(config.cdi_dir, Writes::report,
                          [this](const auto& entry) { spec_repair_.file_changed(entry); });
  for (const auto& path :
       {files_.devices(), config.kubernetes.registrar_dir, config.kubernetes.plugins_dir / name_}) {
    environment.watcher.add(path, Writes::ignore, [this](const auto&) { upkeep_.wake(); });
  }
  upkeep_.start(name_, [this](const auto&) { return keep_up(); });
}

std::string Driver::last_backend() {
  const std::lock_guard lock(mutex_);
  return last_backend_;
}

void Driver::install(const Backend& backend, const BackendSettings& settings) {
  installed_ = true;
  backend_.cleans_up = backend.offers("unprepare");
  inventory_.offer(settings.exclude);
  save_backend(files_, {backend.name(), backend.description()});
  upkeep_.wake();
  const std::lock_guard lock(mutex_);
  last_backend_ = backend.name();
}

SurveyOutcome Driver::survey(const std::shared_ptr<Backend>& backend, NodeLabels& labels,
                             bool prompted) {
  auto outcome = survey_into_inventory(context_, *backend, labels);
  if (outcome.failure) return outcome;
  if (backend_.get() != backend) {
    if (adopted_with_.lock() != backend) adopt_holders(context_, *backend);
    adopted_with_ = backend;
    backend_.fill(backend);
    heard_from_backend_ = true;
    janitor_.wake();
    collector_.wake();
    prompted = true;
  }
  // Nodes can be renumbered, and vendor files replaced, with no change to the inventory.
  if (prompted) spec_repair_.check_all();
  upkeep_.wake();
  return outcome;
}

void Driver::backend_down(const std::string& reason) {
  backend_.vacate(reason);
  inventory_.backend_down(printable(reason, 500));
  heard_from_backend_ = true;
  upkeep_.wake();
}

void Driver::uninstall() {
  installed_ = false;
  inventory_.withdraw();
  backend_down("its backend has been removed or disabled");
}

std::vector<std::string> Driver::problems() {
  const auto snapshot = inventory_.snapshot();
  if (!snapshot->offered || snapshot->devices.empty()) return {};
  std::vector<std::string> problems;
  const std::lock_guard lock(mutex_);
  for (const auto& problem : {serving_problem_, publisher_.problem()}) {
    if (problem) problems.push_back(name_ + ": " + *problem);
  }
  return problems;
}

std::vector<DeviceStatus> Driver::devices() {
  const auto snapshot = inventory_.snapshot();
  const auto backend = last_backend();
  std::vector<DeviceStatus> devices;
  for (const auto& known : snapshot->devices) {
    if (!snapshot->offered || snapshot->is_excluded(known.device)) continue;
    devices.push_back({backend, known.device.name, known.health.health == Health::healthy});
  }
  return devices;
}

void Driver::stop_serving() {
  upkeep_.stop();
  publisher_.stop();
  set_role(Publisher::Role::none);
  server_.reset();
}

TimePoint Driver::keep_up() {
  const auto inventory_due = inventory_.tick();
  try {
    return std::min(inventory_due, keep_serving());
  } catch (const Error& error) {
    // Devices that no one will prepare must not be offered, least of all over a rival's.
    if (!server_) set_role(Publisher::Role::none);
    if (!server_) set_serving_problem(error.what());
    throw;
  }
}

TimePoint Driver::keep_serving() {
  if (!heard_from_backend_ && Clock::now() < started_ + longest_wait_for_backend) {
    return started_ + longest_wait_for_backend;
  }
  if (!recovered_) {
    // A problem here must not keep us from serving: deleting pods may be what frees the disk.
    const auto unsolved = recover_all(context_).problems;
    unrecovered_.now(unsolved);
    recovered_ = unsolved.empty();
    collector_.wake();
  }
  const bool needed = installed_ || !ledger_.empty();
  if (server_ && (!needed || !server_->sockets().is_intact())) server_.reset();
  if (needed && !server_) {
    set_serving_problem(fmt::format(
        "the kubelet has not registered it; is {} the folder that the kubelet watches? If not, set "
        "kubernetes.kubelet_dir",
        environment_.config.kubernetes.registrar_dir.native()));
    server_.emplace(environment_.config.kubernetes,
                    PluginParts{name_, environment_.config.node_name, service_, inventory_,
                                [this](const auto& refusal) { on_registration(refusal); }});
    serving_since_ = Clock::now();
  }
  if (!lead_) lead_ = FileLock::try_take(files_.lead_lock());
  set_role(lead_ ? Publisher::Role::lead : Publisher::Role::standby);
  if (Clock::now() >= serving_since_ + usual_registration_time) {
    unready_.now(problems());
  }
  const bool overlapping = (server_ && server_->sockets().sweep_others()) || !lead_;
  const bool draining = server_ && !installed_;
  return after(overlapping ? Duration(overlap_interval) : draining ? 1s : slow_interval);
}

void Driver::set_role(Publisher::Role role) {
  leading_ = role == Publisher::Role::lead;
  publisher_.set_role(role);
  spec_repair_.set_active(leading_);
  if (!leading_) lead_.reset();
}

void Driver::on_inventory_change(const Snapshot& before, const Snapshot& now) {
  publisher_.wake();
  spec_repair_.check_all();
  for (auto& event : health_news(name_, before, now)) {
    log::write(event.warning ? log::Level::warning : log::Level::info, event.message);
    // Before serving there is no lead yet, and what the first survey finds is news too.
    if (leading_ || !before.settled) environment_.events.record(std::move(event));
  }
}

void Driver::on_registration(const std::optional<std::string>& refusal) {
  if (refusal) {
    log::warn("{}: the kubelet refuses it: {}", name_, *refusal);
    set_serving_problem("the kubelet refuses it: " + printable(*refusal));
  } else {
    log::info("{}: registered with the kubelet", name_);
    set_serving_problem(std::nullopt);
  }
}

void Driver::set_serving_problem(std::optional<std::string> problem) {
  const std::lock_guard lock(mutex_);
  serving_problem_ = std::move(problem);
}

}  // namespace polydra::core
