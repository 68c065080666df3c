#include "core/claims/claim_service.hpp"

#include <future>

#include "core/claims/preparation.hpp"
#include "core/claims/steps.hpp"
#include "core/model/names.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

// Once the ledger owes the cleanup, waiting longer would only keep the pod Terminating.
constexpr auto longest_wait_for_cleanup = 5s;

// Lets work that gives up at its deadline say why, before the answer has to go without it.
constexpr auto margin = 200ms;

constexpr std::string_view still_at_work =
    "timed out: the backend is still at work; the kubelet will retry";

std::future<Outcome> start(Tasks& tasks, std::function<Outcome()> work) {
  const auto task = std::make_shared<std::packaged_task<Outcome()>>(std::move(work));
  auto outcome = task->get_future();
  tasks.run([task] { (*task)(); });
  return outcome;
}

Outcome failure(std::string_view verb, const ClaimRef& ref, std::string_view cause) {
  Outcome outcome{
      .error = printable(
          fmt::format("cannot {} claim {}: {}", verb, printable(ref.label(), 320), cause), 2000)};
  log::warn("{}", outcome.error);
  return outcome;
}

// They come from tenants, and go into a file name and a URL.
void require_valid(const ClaimRef& ref) {
  if (!is_holder_id(ref.uid)) throw Error("{} is not a valid UID", quote(ref.uid));
  if (!is_dns_label(ref.namespace_name) || !is_dns_subdomain(ref.name)) {
    throw Error("that is not a valid namespace and name");
  }
}

}  // namespace

TimePoint ClaimService::answer_by(TimePoint caller_deadline) const {
  return std::min(after(context_.config.timeouts.prepare), caller_deadline - margin);
}

Outcomes ClaimService::prepare(const std::vector<ClaimRef>& claims, TimePoint caller_deadline,
                               const std::function<bool()>& is_cancelled) {
  const auto deadline = answer_by(caller_deadline);
  std::stop_source cancellation;
  std::vector<std::future<Outcome>> running;
  running.reserve(claims.size());
  for (const auto& ref : claims) {
    running.push_back(start(tasks_, [this, ref, deadline, cancellation] {
      return prepare_one(ref, deadline - margin, cancellation);
    }));
  }
  const auto ends_in_time = [&](const std::future<Outcome>& outcome) {
    while (outcome.wait_until(std::min(deadline, after(20ms))) != std::future_status::ready) {
      if (is_cancelled()) cancellation.request_stop();
      if (Clock::now() >= deadline) return false;
    }
    return true;
  };
  Outcomes outcomes;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    outcomes[claims[i].uid] =
        ends_in_time(running[i]) ? running[i].get() : failure("prepare", claims[i], still_at_work);
  }
  return outcomes;
}

Outcome ClaimService::prepare_one(const ClaimRef& ref, TimePoint deadline,
                                  std::stop_source cancellation) {
  const std::stop_callback on_shutdown(tasks_.stop_token(), [&] { cancellation.request_stop(); });
  try {
    require_valid(ref);
    const auto record =
        prepare_claim(context_, ref, {deadline, cancellation.get_token()}, hooks_.on_busy);
    Outcome outcome;
    std::vector<std::string> names;
    for (auto& ids : context_.specs.ids(record)) {
      const auto& device = record.devices[names.size()];
      outcome.devices.push_back({device.request, device.name, device.share_id, std::move(ids)});
      names.push_back(device.name);
    }
    log::info("{}: prepared claim {} ({}): {}", context_.driver, ref.label(), ref.uid, join(names));
    return outcome;
  } catch (const std::exception& error) {
    hooks_.on_leftovers();
    return failure("prepare", ref, error.what());
  }
}

Outcomes ClaimService::unprepare(const std::vector<ClaimRef>& claims, TimePoint caller_deadline) {
  const auto deadline = answer_by(caller_deadline);
  const auto cleanup_deadline = std::min(deadline, after(longest_wait_for_cleanup));
  std::vector<std::pair<bool, std::future<Outcome>>> running;
  for (const auto& ref : claims) {
    // Without waiting for the claim's lock, which a hung prepare may hold. That prepare then finds
    // the mark and undoes its work.
    const bool marked = try_mark_released(ref.uid);
    running.emplace_back(marked, start(tasks_, [this, ref, marked, deadline] {
                           return unprepare_one(ref, marked, deadline - margin);
                         }));
  }
  Outcomes outcomes;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    auto& [marked, outcome] = running[i];
    if (outcome.wait_until(marked ? cleanup_deadline : deadline) == std::future_status::ready) {
      outcomes[claims[i].uid] = outcome.get();
    } else {
      outcomes[claims[i].uid] = marked ? Outcome() : failure("unprepare", claims[i], still_at_work);
      hooks_.on_leftovers();
    }
  }
  return outcomes;
}

bool ClaimService::try_mark_released(const std::string& uid) {
  try {
    return context_.ledger.mark_released(uid);
  } catch (const Error&) {
    return false;  // Releasing may yet work on a full disk, and says why if not.
  }
}

Outcome ClaimService::unprepare_one(const ClaimRef& ref, bool marked, TimePoint deadline) {
  if (!is_holder_id(ref.uid)) return {};  // No such claim was ever prepared.
  try {
    const Patience patience{deadline, tasks_.stop_token()};
    const auto lock = context_.lock(ref.uid, patience);
    const auto record = context_.ledger.find(ref.uid);
    if (!record) {
      context_.specs.remove({ref});
    } else if (!marked || record->phase == Phase::released) {  // Or it has been prepared anew.
      release(context_, *record, patience);
    }
    if (marked || record) {
      log::info("{}: unprepared claim {} ({})", context_.driver, ref.label(), ref.uid);
    }
    return {};
  } catch (const std::exception& error) {
    hooks_.on_leftovers();
    if (!marked) return failure("unprepare", ref, error.what());
    log::warn("{}: released claim {} ({}), but its devices wait for cleanup: {}", context_.driver,
              ref.label(), ref.uid, error.what());
    return {};
  }
}

}  // namespace polydra::core
