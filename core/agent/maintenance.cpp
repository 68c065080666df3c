#include "core/agent/maintenance.hpp"

#include "core/agent/device_reset.hpp"
#include "core/backend/supervisor/backend_files.hpp"
#include "core/devices/maintenance/cordons.hpp"
#include "core/devices/maintenance/refusal.hpp"

namespace polydra::core {
namespace {

// No sender waits for longer, and the API server keeps an Event for as long by default.
constexpr std::time_t longest_wait_for_answer = 3600;

MaintenanceAnswer answer_or_refusal(const std::function<MaintenanceAnswer()>& work) {
  try {
    return work();
  } catch (const MaintenanceRefusal& refusal) {
    return {refusal.outcome(), refusal.what()};
  } catch (const Error& error) {
    return {MaintenanceOutcome::failed, error.what()};
  }
}

Event answer_event(const MaintenanceRequest& request, const MaintenanceAnswer& answer) {
  return {.warning = answer.outcome != MaintenanceOutcome::done,
          .reason = "DeviceMaintenance",
          .message = fmt::format(
              "{} asked to {} {}{}: {}", request.by.empty() ? "an unknown user" : request.by,
              to_string(request.action), request.device,
              request.action == MaintenanceAction::reset && !request.reason.empty()
                  ? " (" + request.reason + ")"
                  : "",
              answer.message),
          .time = std::time(nullptr),
          .name = answer_event_name(request.id),
          .annotations = {{answer_annotation, annotation_value(answer)}}};
}

void log_answer(const MaintenanceRequest& request, const MaintenanceAnswer& answer) {
  const auto event = answer_event(request, answer);
  log::write(event.warning ? log::Level::warning : log::Level::info, event.message);
}

}  // namespace

Maintenance::Maintenance(const Config& config, const NodeRequests& requests, Drivers& drivers,
                         EventRecorder& events, std::function<void()> after_reset)
    : config_(config),
      requests_(requests),
      drivers_(drivers),
      events_(events),
      after_reset_(std::move(after_reset)) {}

void Maintenance::start() {
  worker_.start("device maintenance", [this](const auto& stop) { return step(stop); });
}

TimePoint Maintenance::step(const std::stop_token& stop) {
  const auto requests = requests_.get();
  std::erase_if(seen_, [&](const std::string& id) {
    return std::ranges::count(requests, id, &MaintenanceRequest::id) == 0;
  });
  const auto next = std::ranges::find_if(
      requests, [&](const MaintenanceRequest& request) { return !seen_.contains(request.id); });
  if (next == requests.end() || stop.stop_requested()) return never;
  seen_.insert(next->id);
  if (const auto answer = carry_out(*next, requests)) {
    events_.record(answer_event(*next, *answer));
  }
  // The next request may have been withdrawn meanwhile.
  return Clock::now();
}

std::optional<MaintenanceAnswer> Maintenance::carry_out(
    const MaintenanceRequest& request, const std::vector<MaintenanceRequest>& on_node) {
  const bool is_reset = request.action == MaintenanceAction::reset;
  MaintenanceAnswer answer;
  std::string earlier;
  bool is_new = true;
  try {
    // A reset is noted before it begins, so that no crash can make an agent repeat it.
    update_cordons(config_.state_dir, [&](StoredCordons& stored) {
      is_new = take_request(stored, request.id, on_node);
      earlier = value_of(stored.answers, request.id);
      if (!is_new || is_reset) return;
      answer = answer_or_refusal([&] { return change_cordon(stored, config_.state_dir, request); });
      stored.answers[request.id] = annotation_value(answer);
    });
  } catch (const Error& error) {
    answer = {MaintenanceOutcome::failed, error.what()};
    log_answer(request, answer);
    return answer;
  }
  if (is_new) {
    if (is_reset) answer = reset_and_store_answer(request);
    log_answer(request, answer);
  } else if (!earlier.empty() && std::time(nullptr) - request.time < longest_wait_for_answer) {
    answer = parse_maintenance_answer(earlier);
  } else {
    return std::nullopt;
  }
  for (auto* driver : drivers_.all()) {
    if (driver->name() != answer.driver) continue;
    driver->follow_cordons();
    if (!answer.covers.empty() && config_.mode == Mode::device_plugin) add_holders(answer, *driver);
  }
  return answer;
}

MaintenanceAnswer Maintenance::reset_and_store_answer(const MaintenanceRequest& request) {
  auto answer = answer_or_refusal([&] { return reset(request); });
  try {
    update_cordons(config_.state_dir, [&](StoredCordons& stored) {
      stored.answers[request.id] = annotation_value(answer);
    });
  } catch (const Error& error) {
    log::warn("the result of the reset of {} is not stored: {}", request.device, error.what());
  }
  return answer;
}

MaintenanceAnswer Maintenance::reset(const MaintenanceRequest& request) {
  if (const auto age = std::time(nullptr) - request.time; age > reset_request_lifetime) {
    throw Error(
        "the request is {} s old by this node's clock, and a reset is done only within {} s; ask "
        "again, or correct the clocks",
        age, reset_request_lifetime);
  }
  const auto name = find_stored_device(config_.state_dir, request.device);
  // The repair of chips that can only be used together resets each, but cordons only one by name.
  auto cordons = widened(load_cordons(config_.state_dir).of(name.driver),
                         stored_devices({config_.state_dir, name.driver}));
  if (request.automatic && !cordons[name.device].automatic) {
    throw MaintenanceRefusal(MaintenanceOutcome::not_ours,
                             "{} is left alone, since a person has lifted or taken over its cordon",
                             name.device);
  }
  std::optional<Backend> backend;
  reset_unused_device(config_, name, [&](const fs::path& file) -> Backend& {
    require_trustworthy(file);
    return backend.emplace(file, config_.timeouts, [] {});
  });
  after_reset_();
  return {MaintenanceOutcome::done, name.device + " is reset", name.driver, name.device};
}

// The cached list of the kubelet's may be 10 s old.
void Maintenance::add_holders(MaintenanceAnswer& answer, Driver& driver) const {
  try {
    answer.pod_uids = driver.pods_granted(answer.covers);
    const auto listing = PodLister(config_.kubernetes.kubelet_dir).list(after(5s));
    answer.pods = driver.pods_holding(answer.covers, listing.assignments);
  } catch (const Error& error) {
    answer.knows_holders = false;
    answer.message += fmt::format("; its pods are not known: {}", error.what());
  }
}

}  // namespace polydra::core
