#include "core/devices/cluster/event_recorder.hpp"

#include <algorithm>
#include <array>

#include "core/base/log.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t most_queued_events = 256;
// An Event that fails this often after others got through is itself the cause.
constexpr int most_failures_alone = 5;
// The API server keeps an Event for no longer than this by default.
constexpr auto longest_refusal = 1h;

// Admission gives its refusals a cause, as for a namespace that is being deleted.
bool lacks_event_permission(const ApiError& refusal) {
  return refusal.status() == 403 && !refusal.has_causes();
}

bool may_pass_later(const ApiError& refusal) {
  const auto status = refusal.status();
  return status >= 500 || status == 429 || status == 401 || lacks_event_permission(refusal);
}

}  // namespace

Event health_event(const std::string& driver, const KnownDevice& known, std::size_t others) {
  constexpr std::array reasons{"DeviceHealthy", "DeviceDegraded", "DeviceHealthUnknown",
                               "DeviceUnhealthy"};
  const auto& [health, reason] = known.health;
  return {health != Health::healthy, reasons.at(static_cast<std::size_t>(health)),
          fmt::format("{}: device {}{} {}{}{}", driver, known.device.name,
                      others == 0 ? " is" : fmt::format(" and {} more are", others),
                      health == Health::unknown ? "of unknown health" : to_string(health),
                      reason.empty() ? "" : ": ", reason),
          std::time(nullptr)};
}

std::vector<HealthChange> health_changes(const Snapshot& before, const Snapshot& now) {
  constexpr std::size_t max_separate_events = 16;
  std::map<Health, std::vector<const KnownDevice*>> changed;
  const auto has_changed = [&](const KnownDevice& known) {
    const auto* old = before.find(known.device.name);
    return known.health.health != (old != nullptr ? old->health.health : Health::healthy);
  };
  if (std::ranges::none_of(now.devices, has_changed)) return {};
  auto chips = now.chips_by_secondary();
  for (const auto& known : now.devices) {
    const auto is_explained_by = [&](const std::string& name) {
      const auto& chip = *now.find(name);
      return has_changed(chip) ||
             (known.health.health != Health::healthy && chip.health.health >= known.health.health);
    };
    if (has_changed(known) && std::ranges::none_of(chips[known.device.name], is_explained_by))
      changed[known.health.health].push_back(&known);
  }
  std::vector<HealthChange> changes;
  for (const auto& [health, devices] : changed) {
    if (devices.size() > max_separate_events) {
      changes.push_back({devices[0], devices.size() - 1});
    } else {
      for (const auto* known : devices) changes.push_back({known});
    }
  }
  return changes;
}

std::vector<Event> cordon_events(const std::string& driver, const Snapshot& before,
                                 const Snapshot& now) {
  const auto own_cordon = [](const Snapshot& snapshot, const std::string& name) {
    const auto found = snapshot.cordons.find(name);
    const bool is_own = found != snapshot.cordons.end() && found->second.device == name;
    return is_own ? std::optional(found->second) : std::nullopt;
  };
  std::vector<Event> events;
  const auto add = [&](const char* reason, const std::string& name, const std::string& state) {
    events.push_back({false, reason, fmt::format("{}: device {} is {}", driver, name, state),
                      std::time(nullptr)});
  };
  for (const auto& [name, cordon] : now.cordons) {
    if (cordon.device == name && own_cordon(before, name) != cordon)
      add("DeviceCordoned", name, cordon_text(name, cordon));
  }
  for (const auto& [name, cordon] : before.cordons) {
    if (cordon.device == name && !own_cordon(now, name))
      add("DeviceUncordoned", name, "uncordoned");
  }
  return events;
}

EventRecorder::EventRecorder(Cluster* cluster) : cluster_(cluster) {
  if (cluster_ == nullptr) return;
  worker_.start("recording an event", [this](const auto& stop) { return flush(stop); });
}

void EventRecorder::record(Event event) {
  if (cluster_ == nullptr) return;
  const std::lock_guard lock(mutex_);
  enqueue({std::move(event)});
  worker_.wake();
}

std::string EventRecorder::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

void EventRecorder::enqueue(Waiting waiting) {
  const auto later = std::ranges::upper_bound(queue_, waiting.since, {}, &Waiting::since);
  queue_.insert(later, std::move(waiting));
  if (queue_.size() > most_queued_events) queue_.pop_front();
}

TimePoint EventRecorder::flush(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (std::ranges::all_of(queue_, [](const Waiting& one) { return one.failures == 0; }))
    problem_.clear();
  if (queue_.empty()) return never;
  const auto next = std::ranges::min_element(queue_, {}, &Waiting::failures);
  if (next->failures > 0 && Clock::now() < retry_at_) return retry_at_;
  auto waiting = std::move(*next);
  queue_.erase(next);
  lock.unlock();
  try {
    if (cluster_->record(waiting.event, {after(30s), stop})) note_success();
  } catch (const Error& error) {
    if (!stop.stop_requested()) note_failure(std::move(waiting), error);
  }
  return Clock::now();
}

void EventRecorder::note_success() {
  const std::lock_guard lock(mutex_);
  retry_.reset();
  retry_at_ = {};
  for (auto& waiting : queue_) waiting.overtaken = waiting.failures > 0;
  if (!problem_.empty() && std::ranges::none_of(queue_, &Waiting::overtaken)) {
    log::info("Kubernetes Events are recorded again");
    warned_.clear();
  }
}

void EventRecorder::note_failure(Waiting waiting, const Error& error) {
  const auto* refusal = dynamic_cast<const ApiError*>(&error);
  if (refusal != nullptr && refusal->status() == 409 && !waiting.event.name.empty())
    return;  // An earlier attempt, or another agent, has recorded it.
  const bool forbidden = refusal != nullptr && lacks_event_permission(*refusal);
  const auto problem =
      fmt::format("health changes get no Kubernetes Event{}: {}",
                  forbidden ? "; check the RBAC permission to create events" : "", error.what());
  const std::lock_guard lock(mutex_);
  if (warned_.insert(refusal != nullptr ? refusal->status() : 0).second) log::warn("{}", problem);
  if (refusal != nullptr && (!may_pass_later(*refusal) || waiting.since < after(-longest_refusal)))
    return;
  // A webhook that hangs shows as a timeout. A refused connection says nothing about the Event.
  const bool reached = refusal != nullptr || dynamic_cast<const TimedOut*>(&error) != nullptr;
  if (waiting.overtaken && reached && ++waiting.failures_since_overtaken == most_failures_alone)
    return;
  ++waiting.failures;
  enqueue(std::move(waiting));
  problem_ = problem;
  // A permission that is missing is missing on every node, and for long.
  retry_at_ = after(retry_.next() * (forbidden ? 6 : 1));
}

}  // namespace polydra::core
