#include "core/claims/prepare/claim_service.hpp"

#include <algorithm>
#include <future>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/prepare/misnamed_configs.hpp"
#include "core/claims/prepare/steps.hpp"

namespace polydra::core {
namespace {

// The kubelet tries again within 90 s for as long as the pod exists.
constexpr auto lifetime = 3min;
constexpr std::size_t most_kept = 256;

// Once the ledger owes the cleanup, waiting longer would only keep the pod Terminating.
constexpr auto longest_wait_for_cleanup = 5s;

// Lets work that gives up at its deadline say why, before the answer has to go without it.
constexpr auto margin = 200ms;

std::future<ClaimOutcome> start(Tasks& tasks, std::function<ClaimOutcome()> work) {
  const auto task = std::make_shared<std::packaged_task<ClaimOutcome()>>(std::move(work));
  auto outcome = task->get_future();
  tasks.run([task] { (*task)(); });
  return outcome;
}

log::Fields fields_of(const std::string& driver, const ClaimRef& ref) {
  return {
      {"driver", driver}, {"namespace", ref.namespace_name}, {"claim", ref.name}, {"uid", ref.uid}};
}

// These names come from tenants, and go into a file name and a URL.
void require_valid(const ClaimRef& ref) {
  if (!is_holder_id(ref.uid) || mode_of(ref.uid) != Mode::dra)
    throw Error("{} is not a valid UID", quote(ref.uid));
  if (!is_dns_label(ref.namespace_name) || !is_dns_subdomain(ref.name)) {
    throw Error("that is not a valid namespace and name");
  }
}

void tell_pods(const ClaimContext& context, const Claim& claim, const std::string& message,
               const std::stop_token& stop) {
  try {
    for (const auto& pod : claim.pods) {
      context.cluster->record({.warning = true,
                               .reason = "ClaimParametersIgnored",
                               .message = message,
                               .time = std::time(nullptr),
                               .pod = PodRef{claim.ref.namespace_name, pod}},
                              {after(10s), stop});
    }
  } catch (const Error& error) {
    log::warn("{}: the pods of claim {} get no Event about that: {}", context.driver,
              claim.ref.label(), error.what());
  }
}

// The claim is not refused, since the name may be that of another driver after all.
void warn_of_misnamed_config(const ClaimContext& context, const Claim& claim,
                             const std::stop_token& stop) {
  const auto backend = load_backend(context.files).value_or(SavedBackend());
  for (const auto* config : unread_configs(claim, context.driver)) {
    if (!is_mistaken_for(config->driver, context.driver, backend)) continue;
    const auto message = fmt::format(
        "claim {}: the parameters for the driver {} in {} are ignored; if they are meant for its "
        "devices, set opaque.driver to {}",
        claim.ref.label(), quote(config->driver),
        config->from_class ? "its DeviceClass" : "its config", context.driver);
    log::write(log::Level::warning, message, fields_of(context.driver, claim.ref));
    if (context.cluster != nullptr) tell_pods(context, claim, message, stop);
    return;  // One warning is enough, and a tenant chooses how many configs there are.
  }
}

/// Neither delays the pod's start nor fails it.
void check_configs_later(const ClaimContext& context, const Claim& claim, Tasks& tasks) {
  if (unread_configs(claim, context.driver).empty()) return;
  try {
    tasks.run([&context, claim, stop = tasks.stop_token()] {
      warn_of_misnamed_config(context, claim, stop);
    });
  } catch (const std::system_error& error) {
    log::debug("the configs of claim {} are not checked: {}", claim.ref.label(), error.what());
  }
}

}  // namespace

bool Failures::add(Failure failure) {
  const std::lock_guard lock(mutex_);
  expire();
  const auto uid = failure.claim.ref.uid;
  const auto earlier = by_uid_.find(uid);
  const bool is_new = earlier == by_uid_.end() || earlier->second.cause != failure.cause;
  if (earlier != by_uid_.end() || by_uid_.size() < most_kept)
    by_uid_.insert_or_assign(uid, std::move(failure));
  return is_new;
}

void Failures::erase(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  by_uid_.erase(uid);
}

std::vector<Failure> Failures::current() {
  const std::lock_guard lock(mutex_);
  expire();
  std::vector<Failure> failures;
  failures.reserve(by_uid_.size());
  for (const auto& entry : by_uid_) failures.push_back(entry.second);
  return failures;
}

void Failures::expire() {
  std::erase_if(by_uid_,
                [](const auto& entry) { return Clock::now() - entry.second.time > lifetime; });
}

TimePoint ClaimService::answer_by(TimePoint caller_deadline) const {
  return std::min(after(context_.config.timeouts.prepare), caller_deadline - margin);
}

ClaimOutcome ClaimService::fail(Verb verb, Claim claim, std::string_view cause) {
  const auto ref = claim.ref;
  ClaimOutcome outcome{.error =
                           printable(fmt::format("cannot {} claim {}: {}",
                                                 verb == Verb::prepare ? "prepare" : "unprepare",
                                                 printable(ref.label(), 320), cause),
                                     2000)};
  // The kubelet asks again for as long as the pod exists.
  if (failures_.add({std::move(claim), printable(cause, 2000)}))
    log::write(log::Level::warning, outcome.error, fields_of(context_.driver, ref));
  return outcome;
}

ClaimOutcome ClaimService::time_out(Verb verb, const ClaimRef& ref) {
  return fail(
      verb, {ref},
      "timed out: " + context_.stall_or("the backend is still at work; the kubelet will retry"));
}

ClaimOutcomes ClaimService::prepare(const std::vector<ClaimRef>& claims, TimePoint caller_deadline,
                                    const std::function<bool()>& is_cancelled) {
  return prepare_all(claims, std::nullopt, caller_deadline, is_cancelled);
}

ClaimOutcome ClaimService::prepare_own(const Claim& claim, TimePoint caller_deadline) {
  return prepare_all({claim.ref}, claim, caller_deadline, [] { return false; }).at(claim.ref.uid);
}

ClaimOutcomes ClaimService::prepare_all(const std::vector<ClaimRef>& claims,
                                        const std::optional<Claim>& own, TimePoint caller_deadline,
                                        const std::function<bool()>& is_cancelled) {
  const auto began = Clock::now();
  const auto deadline = answer_by(caller_deadline);
  std::stop_source cancellation;
  std::vector<std::future<ClaimOutcome>> running;
  running.reserve(claims.size());
  for (const auto& ref : claims) {
    running.push_back(start(tasks_, [this, ref, own, deadline, cancellation] {
      return prepare_one(ref, own, deadline - margin, cancellation);
    }));
  }
  const auto ends_in_time = [&](const std::future<ClaimOutcome>& outcome) {
    while (outcome.wait_until(std::min(deadline, after(20ms))) != std::future_status::ready) {
      if (is_cancelled()) cancellation.request_stop();
      if (Clock::now() >= deadline) return false;
    }
    return true;
  };
  ClaimOutcomes outcomes;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const auto& outcome = outcomes[claims[i].uid] =
        ends_in_time(running[i]) ? running[i].get() : time_out(Verb::prepare, claims[i]);
    hooks_.on_answer(Verb::prepare, Clock::now() - began, !outcome.error.empty());
  }
  return outcomes;
}

ClaimOutcome ClaimService::prepare_one(const ClaimRef& ref, std::optional<Claim> claim,
                                       TimePoint deadline, std::stop_source cancellation) {
  const std::stop_callback on_shutdown(tasks_.stop_token(), [&] { cancellation.request_stop(); });
  try {
    if (!claim) require_valid(ref);
    const auto record =
        prepare_claim(context_, ref, claim, {deadline, cancellation.get_token()}, hooks_.on_busy);
    ClaimOutcome outcome;
    std::vector<std::string> names;
    for (auto& ids : context_.specs.ids(record)) {
      const auto& device = record.devices[names.size()];
      names.push_back(device.allocated_names().front());
      // To the kubelet a replica is a device, and no share.
      const bool has_id = device.replicas.empty() && device.share_id != unknown_share_id;
      outcome.devices.push_back(
          {device.request, names.back(), has_id ? device.share_id : "", std::move(ids)});
    }
    failures_.erase(ref.uid);
    auto fields = fields_of(context_.driver, ref);
    fields.insert(fields.end(), {{"devices", join(names, ",")}, {"pods", join(record.pods, ",")}});
    log::write(
        log::Level::info,
        fmt::format("{}: prepared claim {} ({}): {}{}", context_.driver, ref.label(), ref.uid,
                    join(names), record.pods.empty() ? "" : " for pod " + join(record.pods)),
        fields);
    // The claim is read only for a first prepare.
    if (claim) check_configs_later(context_, *claim, tasks_);
    return outcome;
  } catch (const std::exception& error) {
    hooks_.on_unfinished();
    return fail(Verb::prepare, claim.value_or(Claim{ref}), error.what());
  }
}

ClaimOutcomes ClaimService::unprepare(const std::vector<ClaimRef>& claims,
                                      TimePoint caller_deadline) {
  const auto deadline = answer_by(caller_deadline);
  const auto began = Clock::now();
  const auto cleanup_deadline = std::min(deadline, after(longest_wait_for_cleanup));
  // All that can wait for a lock or the disk is left to the tasks, so the answer is never late.
  std::vector<std::pair<std::shared_ptr<std::atomic<bool>>, std::future<ClaimOutcome>>> running;
  for (const auto& ref : claims) {
    const auto marked = std::make_shared<std::atomic<bool>>(false);
    running.emplace_back(marked, start(tasks_, [this, ref, marked, deadline] {
                           // The mark does not wait for the claim's lock, which a hung prepare may
                           // hold. That prepare then finds the mark and undoes its work.
                           *marked = try_mark_released(ref.uid, deadline - margin);
                           if (*marked) context_.ledger.sync_release(ref.uid);
                           return unprepare_one(ref, *marked, deadline - margin);
                         }));
  }
  ClaimOutcomes outcomes;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    auto& [marked, outcome] = running[i];
    outcome.wait_until(cleanup_deadline);
    if (outcome.wait_until(*marked ? cleanup_deadline : deadline) == std::future_status::ready) {
      outcomes[claims[i].uid] = outcome.get();
    } else {
      outcomes[claims[i].uid] = *marked ? ClaimOutcome() : time_out(Verb::unprepare, claims[i]);
      hooks_.on_unfinished();
    }
    const bool failed = !outcomes[claims[i].uid].error.empty();
    if (!failed) failures_.erase(claims[i].uid);
    hooks_.on_answer(Verb::unprepare, Clock::now() - began, failed);
  }
  return outcomes;
}

bool ClaimService::try_mark_released(const std::string& uid, TimePoint deadline) {
  try {
    return context_.ledger.mark_released(uid, deadline);
  } catch (const Error&) {
    return false;  // Releasing may yet work on a full disk, and says why if not.
  }
}

ClaimOutcome ClaimService::unprepare_one(const ClaimRef& ref, bool marked, TimePoint deadline) {
  if (!is_holder_id(ref.uid)) return {};  // No such claim was ever prepared.
  try {
    const CallContext call{deadline, tasks_.stop_token()};
    const auto lock = context_.lock(ref.uid, call);
    // The kubelet has been refused by now, and may have had the claim prepared for another pod.
    if (!marked && Clock::now() >= deadline) throw Error("{}", context_.stall_or("timed out"));
    const auto record = context_.ledger.find(ref.uid);
    if (!record) {
      context_.specs.remove({ref});
    } else if (!marked || record->phase == Phase::released) {  // Or it has been prepared anew.
      release(context_, *record, call);
    }
    if (marked || record) {
      log::write(log::Level::info,
                 fmt::format("{}: unprepared claim {} ({})", context_.driver, ref.label(), ref.uid),
                 fields_of(context_.driver, ref));
    }
    return {};
  } catch (const std::exception& error) {
    hooks_.on_unfinished();
    if (!marked) return fail(Verb::unprepare, {ref}, error.what());
    log::warn("{}: released claim {} ({}), but its devices wait for cleanup: {}", context_.driver,
              ref.label(), ref.uid, error.what());
    return {};
  }
}

}  // namespace polydra::core
