#include "core/agent/backend_runner.hpp"

#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr Duration default_poll = 10s;
constexpr Duration fastest_poll = 100ms;
// Keeps a backend that announces changes without pause from taking a whole core.
constexpr Duration pause_between_scans = 10ms;
constexpr Duration stable_after = 10s;
// Neither the end of a call nor that of the command that has released a backend sends an event.
constexpr Duration closed_poll = 50ms;
// Nor does the death of a rival.
constexpr Duration idle_poll = 2s;
// A rival that takes our sockets shows only when our own server has noticed that, and stopped.
constexpr Duration rival_settling_time = 200ms;
constexpr std::size_t most_notes = 20;

}  // namespace

BackendRunner::BackendRunner(std::string name, const Config& config, Drivers& drivers,
                             NodeLabels& labels, const NodeRequests& requests, PathWatcher& watcher)
    : name_(std::move(name)),
      config_(config),
      drivers_(drivers),
      labels_(labels),
      requests_(requests),
      suspension_(config.host_root, watcher, [this] { hardware_may_have_changed(); }),
      status_(Status{fmt::format("backend {} is starting", name_)}) {
  worker_.start("backend " + name_, [this](const auto& stop) { return step(stop); });
  drivers_.on_contest(name_, [this] { rivals_may_have_changed(); });
}

BackendRunner::~BackendRunner() {
  drivers_.on_contest(name_, nullptr);
  worker_.stop();
  unload();
}

std::optional<std::string> BackendRunner::wait_until_described(TimePoint deadline) {
  std::unique_lock lock(mutex_);
  described_.wait_until(lock, deadline, [&] { return tried_; });
  if (config_error_) std::rethrow_exception(config_error_);
  return yields_ ? std::nullopt : wanted_driver_;
}

void BackendRunner::admit() {
  admitted_ = true;
  worker_.wake();
}

void BackendRunner::recheck_file() {
  const std::lock_guard lock(mutex_);
  // This cannot be left to the worker, which may be stuck in a call to the very library that was
  // just replaced.
  if (backend_ && stamp_of(current_file()) != stamp_) backend_->process().request_stop();
  retry_now_ = true;
  worker_.wake();
}

void BackendRunner::scan_soon() {
  prompted_ = true;
  worker_.wake();
}

void BackendRunner::rollout_may_have_changed() {
  if (keeps_open_) worker_.wake();
}

void BackendRunner::rivals_may_have_changed() {
  if (yields_) worker_.wake(rival_settling_time);
}

void BackendRunner::hardware_may_have_changed() {
  if (is_suspended_) worker_.wake();
}

std::optional<BackendRunner::Status> BackendRunner::status() {
  const std::lock_guard lock(mutex_);
  return status_;
}

std::optional<BackendReport> BackendRunner::report() {
  const std::lock_guard lock(mutex_);
  if (!status_ && !backend_) return std::nullopt;
  return BackendReport{printable(name_),
                       gave_way_ ? "" : wanted_driver_.value_or(""),
                       version_,
                       !status_ || status_->is_idle,
                       status_ ? printable(status_->problem) : "",
                       restarts_};
}

void BackendRunner::set_status(std::optional<Status> status) {
  const std::lock_guard lock(mutex_);
  status_ = std::move(status);
  tried_ = true;
  described_.notify_all();
}

void BackendRunner::follow_file() {
  file_ = current_file();
  const auto stamp = stamp_of(file_);
  if (stamp != stamp_ || retry_now_.exchange(false)) {
    restart_.reset();
    restart_at_ = {};
  }
  if (stamp != stamp_) {
    if (stamp_)
      log::info("backend {}: {} was {}", name_, file_.native(), stamp ? "replaced" : "removed");
    if (driver_ != nullptr) driver_->backend_down(fmt::format("backend {} is restarting", name_));
    unload();
    const std::lock_guard lock(mutex_);
    stamp_ = stamp;
  }
}

TimePoint BackendRunner::step(const std::stop_token& stop) {
  if (Clock::now() < scanned_at_ + pause_between_scans) return scanned_at_ + pause_between_scans;
  follow_file();
  std::error_code no_link;
  if (!stamp_ && !fs::is_symlink(file_, no_link)) {
    unload();
    drivers_.unassign(name_);
    failures_.clear();
    set_status(std::nullopt);
    return never;
  }
  if (const auto due = close_if_wanted()) return *due;
  if (!backend_ && Clock::now() < restart_at_) return restart_at_;
  try {
    resume_if_needed(stop);
    if (!backend_) load(stop);
    if (!backend_ || !admitted_) return never;
    const std::stop_callback interrupt(stop,
                                       [backend = backend_] { backend->process().request_stop(); });
    // It may have been admitted, or released, since this step began.
    if (driver_ == nullptr && !use_.begin_or_continue()) return Clock::now();
    if (const auto due = idle_if_needed()) return *due;
    if (driver_ == nullptr) open();
    const auto due = is_suspended_ ? next_poll() : scan();
    scanned_at_ = Clock::now();
    return due;
  } catch (const ConfigError& error) {
    {
      const std::lock_guard lock(mutex_);
      config_error_ = std::current_exception();
    }
    report_failure(fmt::format("backend {} is not started: {}", name_, error.what()));
  } catch (const std::exception& error) {
    if (stop.stop_requested() || stamp_of(current_file()) != stamp_) return Clock::now();
    report_failure(settings_ ? fmt::format("backend {} is down: {}", name_, error.what())
                             : fmt::format("{} is refused: {}", file_.native(), error.what()));
  }
  if (working_since_ != never && Clock::now() - working_since_ > stable_after) {
    restart_.reset();
  }
  unload();
  const std::lock_guard lock(mutex_);
  ++restarts_;
  return restart_at_ = after(restart_.next());
}

void BackendRunner::begin_closing(const std::string& why) {
  const auto status = fmt::format("backend {} {}", name_, why);
  log::info("{}", status);
  for (auto* driver : drivers_.of(name_)) driver->backend_down(status);
  set_status(Status{status});
  close_by_ = after(3 * config_.timeouts.prepare);
}

std::optional<TimePoint> BackendRunner::close_if_wanted() {
  if (backend_ && admitted_ && !is_released_ && !use_.begin_or_continue()) {
    is_released_ = true;
    begin_closing("is released, until the command that has asked for that ends");
    for (auto* driver : drivers_.of(name_)) driver->backend_released();
  }
  if (close_by_) {
    // Whoever is at work with the backend has a copy of the pointer, and no one can get a new one.
    if (backend_.use_count() > 1 && Clock::now() < *close_by_) return after(closed_poll);
    unload();
  }
  if (!is_released_) return std::nullopt;
  if (!use_.begin_or_continue()) return after(closed_poll);
  use_.end();  // It may be a while until the backend is opened again.
  is_released_ = false;
  return std::nullopt;
}

void BackendRunner::load(const std::stop_token& stop) {
  if (!is_enabled(config_, name_)) {
    use_.end();
    drivers_.unassign(name_);
    set_status(std::nullopt);
    return;
  }
  require_trustworthy(file_);
  const auto backend = std::make_shared<Backend>(file_, config_.timeouts, [this] { scan_soon(); });
  std::unique_lock lock(mutex_);
  backend_ = backend;
  lock.unlock();
  const std::stop_callback interrupt(stop, [&] { backend->process().request_stop(); });
  settings_ = settings_for(config_, name_, backend->describe());
  yields_ = !backend->description().yields_to.empty();
  keeps_open_ = backend->description().keeps_open;
  lock.lock();
  wanted_driver_ = settings_->driver_name;
  version_ = backend->description().version;
  tried_ = true;
  described_.notify_all();
}

std::optional<TimePoint> BackendRunner::idle_if_needed() {
  const auto& description = backend_->description();
  const auto other = gives_way(description, *settings_)
                         ? drivers_.contender(settings_->driver_name, name_)
                         : std::nullopt;
  gave_way_ = other.has_value();
  if (other) {
    return stay_idle(gave_way_text(name_, *other, settings_->driver_name),
                     [&] { drivers_.unassign(name_); });
  }
  if (const auto rival = rivals_.look(description, *settings_, Clock::now())) {
    return stay_idle(rival->message, [&] {
      for (auto* driver : drivers_.of(name_)) driver->yield(rival->has_driver_name);
    });
  }
  if (!description.keeps_open) return std::nullopt;
  if (driver_ == nullptr && requests_.is_about_to_be_read()) return after(pause_between_scans);
  const auto replaced = requests_.driver_in_rollout();
  if (replaced != settings_->driver_name && replaced != description.driver_name)
    return std::nullopt;
  const auto message = fmt::format(
      "backend {} is closed while a rollout replaces the driver or firmware of this node", name_);
  return stay_idle(message, [&] {
    auto& driver = install();
    driver.backend_down(message);
    driver.backend_released();
  });
}

// An idle backend has a process that has only described it, and so has no handle on a device.
TimePoint BackendRunner::stay_idle(const std::string& message,
                                   const std::function<void()>& withdraw) {
  const bool is_open = driver_ != nullptr;
  if (const auto before = status(); is_open || !before || before->problem != message) {
    withdraw();
    log::info("{}", message);
    failures_.clear();
    set_status(Status{.problem = message, .blocks_readiness = false, .is_idle = true});
  }
  if (!is_open) return after(idle_poll);
  close_by_ = after(3 * config_.timeouts.prepare);
  return Clock::now();
}

Driver& BackendRunner::install() {
  auto& driver = drivers_.assign(settings_->driver_name, name_);
  driver.install(*backend_, *settings_);
  return driver;
}

void BackendRunner::open() {
  auto& driver = install();
  try {
    make_directories(backend_state_dir(config_.state_dir, name_));
  } catch (const Error& error) {
    log::warn("backend {} has no directory of its own: {}", name_, error.what());
  }
  backend_->open(config_, *settings_, Backend::Access::full);
  driver_ = &driver;
}

TimePoint BackendRunner::scan() {
  suspension_.begin_scan();
  auto outcome = driver_->scan(backend_, labels_, prompted_.exchange(false));
  if (outcome.restart) {
    begin_closing("is restarting at its own request: " + printable(*outcome.restart));
    if (working_since_ != never && Clock::now() - working_since_ > stable_after) restart_.reset();
    restart_at_ = after(restart_.next());
    return Clock::now();
  }
  if (outcome.failure) {
    report_failure(fmt::format("backend {} cannot list its devices: {}", name_, *outcome.failure));
    return after(rescan_.next());
  }
  rescan_.reset();
  if (outcome.degradations.empty()) {
    slow_to_notice_.end();
  } else {
    slow_to_notice_.begin(
        printable(fmt::format("backend {}: {}", name_, join(outcome.degradations, ". Also, "))));
  }
  working_since_ = std::min(working_since_, Clock::now());
  failures_.clear();
  set_status(std::nullopt);
  for (auto& problem : outcome.problems) problem = fmt::format("backend {}: {}", name_, problem);
  problems_.update(outcome.problems);
  outcome.problems.resize(std::min(outcome.problems.size(), most_notes));
  notes_.set(outcome.problems);
  if (std::exchange(had_devices_, outcome.found_devices) != outcome.found_devices) {
    log::info("backend {}: {} {}", trimmed(name_ + " " + backend_->description().version),
              outcome.found_devices ? "serving" : "no devices; idle until some appear for",
              settings_->driver_name);
  }
  if (outcome.deferred) return after(fastest_poll);
  return std::min(next_poll(), suspend_if_unused(outcome));
}

TimePoint BackendRunner::next_poll() const {
  const auto asked = std::chrono::milliseconds(backend_->description().poll_ms);
  return after(asked == 0ms ? default_poll : std::max<Duration>(asked, fastest_poll));
}

TimePoint BackendRunner::suspend_if_unused(const ScanOutcome& outcome) {
  const auto due = suspension_.end_scan(outcome, Clock::now());
  if (due == never || driver_->is_needed_by_kubelet()) {
    suspension_.postpone();
    return never;
  }
  if (Clock::now() < due) return due;
  log::debug("backend {}: ending its process until there is hardware for it", name_);
  is_suspended_ = true;
  backend_->process().stop();
  return Clock::now();  // Hardware may have come since the scan began.
}

void BackendRunner::resume_if_needed(const std::stop_token& stop) {
  if (!is_suspended_ || !(suspension_.is_disturbed() || driver_->is_needed_by_kubelet())) return;
  is_suspended_ = false;
  suspension_.resume();
  driver_->backend_resuming();
  settings_.reset();
  driver_ = nullptr;
  load(stop);
}

void BackendRunner::report_failure(std::string problem) {
  // A backend that keeps files of its own hangs when their disk does.
  if (const auto stall = DiskWait::stalled(1s))
    problem = fmt::format("{}. That may be why {}", *stall, problem);
  const auto drivers = drivers_.of(name_);
  for (auto* driver : drivers) driver->backend_down(problem);
  // Before admission, the agent exits with a wrong setting's error, so it is not logged twice.
  if (admitted_ || !config_error_) failures_.update(problem);
  set_status(Status{problem, !drivers.empty() || config_error_ != nullptr});
  had_devices_.reset();
}

// Waits until the process is reaped: two hosts must never work on the same hardware.
void BackendRunner::unload() {
  if (backend_) backend_->process().stop();
  use_.end();
  is_suspended_ = false;
  suspension_.postpone();
  close_by_.reset();
  settings_.reset();
  notes_.set({});
  slow_to_notice_.dismiss();
  driver_ = nullptr;
  working_since_ = never;
  had_devices_.reset();
  const std::lock_guard lock(mutex_);
  backend_.reset();
}

}  // namespace polydra::core
