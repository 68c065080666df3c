#include <algorithm>

#include "core/base/clock.hpp"
#include "core/claims/prepare/joined_requests.hpp"
#include "core/claims/prepare/plan.hpp"
#include "core/claims/prepare/steps.hpp"

namespace polydra::core {
namespace {

// The kubelet may take over a minute to try again, so a passing obstacle is worth a short wait.
constexpr auto short_wait = 3s;

class Preparation {
 public:
  Preparation(const ClaimContext& context, const ClaimRef& ref, std::optional<Claim>& claim,
              const CallContext& call, const std::function<void()>& on_busy)
      : context_(context), ref_(ref), claim_(claim), call_(call), on_busy_(on_busy) {}

  Record run() {
    const auto lock = context_.lock(ref_.uid, call_);
    // The claim's unprepare may have come and gone while this call was waiting.
    if (call_.stop.stop_requested()) throw Error("the call was cancelled");
    auto record = context_.ledger.find(ref_.uid);
    if (record && (record->phase == Phase::released || was_reallocated(*record))) {
      if (context_.backend.cleans_up) backend();
      release(context_, *record, call_);
      record.reset();
    }
    return record ? repeat(std::move(*record)) : first_time();
  }

 private:
  [[nodiscard]] TimePoint soon() const { return std::min(call_.deadline, after(short_wait)); }

  BackendApi& backend() {
    if (!backend_) backend_ = context_.backend.wait(soon(), call_.stop);
    return *backend_;
  }

  const Claim& fetch() {
    if (claim_) return *claim_;
    auto claim = read_claim();
    if (!claim) throw Error("the ResourceClaim was not found");
    if (claim->ref.uid != ref_.uid) {
      throw Error("the ResourceClaim was replaced: its UID is now {}, not {}", claim->ref.uid,
                  ref_.uid);
    }
    if (!claim->allocated) throw Error("the ResourceClaim is not allocated");
    join_requests_as_the_pod_does(claim_.emplace(std::move(*claim)));
    return *claim_;
  }

  // The scheduler gives an init container the requests of later containers, and one more for the
  // difference. Only the pod's status says which those are.
  void join_requests_as_the_pod_does(Claim& claim) const {
    std::set<std::string> requests;
    for (const auto& device : claim.devices) {
      if (device.driver == context_.driver) requests.insert(device.request);
    }
    if (requests.size() < 2 || claim.pods.size() != 1 ||
        !std::ranges::all_of(requests, is_from_limits))
      return;
    const auto by_container = context_.api->requests_in_pod(ref_, claim.pods[0], call_);
    for (auto& config : joining_configs(by_container, context_.driver))
      claim.configs.push_back(std::move(config));
  }

  std::optional<Claim> read_claim() {
    const auto give_up = soon();
    for (Backoff retry(50ms, 1s);;) {
      try {
        return context_.api->claim(ref_, call_);
      } catch (const Error& error) {
        // The server learns only after a moment that this node may read the claim.
        const auto* refusal = dynamic_cast<const ApiError*>(&error);
        const bool passing =
            refusal == nullptr || refusal->status() == 403 || refusal->status() >= 500;
        const auto delay = retry.next();
        if (!passing || after(delay) >= give_up || !pause_for(delay, call_.stop)) throw;
      }
    }
  }

  // A claim keeps its UID from one allocation to the next, and the unprepare between them may have
  // been missed. The API server is asked only if no container can be using the record, and an
  // outage counts as no.
  bool was_reallocated(const Record& record) {
    if (claim_) return false;
    const auto kubelet = context_.kubelet_claims();
    if (!is_from_earlier_boot(record, context_.ledger.boot_id()) &&
        (!kubelet || lists_devices(*kubelet, ref_.uid))) {
      return false;
    }
    try {
      const auto claim =
          context_.api->claim(ref_, {std::min(call_.deadline, after(1s)), call_.stop});
      return claim && claim->ref.uid == ref_.uid && claim->allocated &&
             !is_allocated_as(*claim, record, context_.driver, context_.config.node_name);
    } catch (const Error&) {
      return false;
    }
  }

  Record first_time() {
    const auto& claim = fetch();
    const auto& description = backend().description();
    const auto snapshot = context_.inventory.snapshot();
    auto record =
        plan_record(claim, {context_.driver, context_.config.node_name, *snapshot, description});
    if (record.devices.empty()) return record;
    record.boot_id = context_.ledger.boot_id();
    ClaimEdits edits;
    try {
      require_offered_or_ask_backend(record, *snapshot);
      edits = reserve(record, *snapshot);
    } catch (const Error& refusal) {
      if (mode_of(ref_.uid) != Mode::dra || !backend().offers("affinity")) throw;
      const auto score = [&](const std::vector<std::string>& ids) { return affinity_or_zero(ids); };
      throw Error("{}", explain_refusal(refusal.what(), record, *snapshot, score));
    }
    undoing_on_failure([&] { finish(record, std::move(edits)); });
    return record;
  }

  void require_offered_or_ask_backend(const Record& record, const Snapshot& snapshot) {
    try {
      require_offered(record, snapshot);
    } catch (const Error&) {
      first_edits(record);  // If the backend refuses too, it can say more.
      throw;
    }
  }

  // A backend that has just crashed must not hide the error that says so.
  std::int64_t affinity_or_zero(const std::vector<std::string>& hardware_ids) {
    try {
      return backend().affinity(hardware_ids);
    } catch (const Error&) {
      return 0;
    }
  }

  ClaimEdits first_edits(const Record& record) {
    return edits_now(context_, backend(), record, Stage::before_prepare);
  }

  ClaimEdits reserve(const Record& record, const Snapshot& snapshot) {
    wait_for_devices(record, snapshot);
    try {
      // The record must be on the disk before the backend acts, or a power cut could leave a
      // device set up for a claim that no one knows of.
      context_.ledger.sync(ref_.uid);
      return first_edits(record);
    } catch (const Error&) {
      // The backend has done nothing, so no cleanup is owed. But if the claim has been released,
      // another share may have left the removal of their partition to this one's unprepare.
      const auto stored = context_.ledger.find(ref_.uid);
      if (!stored || stored->phase != Phase::released) context_.ledger.erase(ref_.uid);
      throw;
    }
  }

  void wait_for_devices(const Record& record, const Snapshot& snapshot) {
    const auto counters = counters_of(record, snapshot);
    const auto share_limits = share_limits_of(record, snapshot);
    const auto give_up = soon();
    for (bool first = true;; first = false) {
      try {
        return context_.ledger.reserve(record, counters, share_limits);
      } catch (const DeviceBusy&) {
        if (first) on_busy_();
        if (Clock::now() >= give_up || !pause_for(20ms, call_.stop)) throw;
      }
    }
  }

  Record repeat(Record record) {
    if (record.origin == Origin::recovered) record = complete(context_, backend(), record, fetch());
    const bool this_boot = record.boot_id == context_.ledger.boot_id();
    if (!this_boot) {
      // The kubelet may well be starting the same pod again, so a failure keeps the devices held.
      finish(record, first_edits(record));
    } else if (record.phase == Phase::reserved && !was_answered(context_, record)) {
      undoing_on_failure([&] {
        // The agent that wrote the record may have died before it had synced it.
        context_.ledger.sync(ref_.uid);
        finish(record, first_edits(record));
      });
    } else if (context_.backend.get() || !context_.specs.exists(record)) {
      // A container may be running on these devices: nothing but the spec is touched.
      write_spec(context_, record, edits_now(context_, backend(), record, Stage::after_prepare));
    }
    return record;
  }

  void finish(const Record& record, ClaimEdits edits) {
    const auto lock = set_up(context_, backend(), record, call_);
    // Only now does a partition exist, and a reset may have renumbered nodes. Nothing is stored
    // before this, since a retry trusts a spec.
    if (lock) edits = edits_now(context_, backend(), record, Stage::after_prepare);
    if (!context_.ledger.mark_prepared(ref_.uid)) {
      throw Error("it was unprepared while the backend was still preparing it");
    }
    write_spec(context_, record, std::move(edits));
  }

  void undoing_on_failure(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& failure) {
      try {
        if (const auto record = context_.ledger.find(ref_.uid)) {
          release(context_, *record, {after(short_wait), call_.stop});
        }
      } catch (const std::exception&) {
        throw Error("{}; its devices stay reserved until the backend has cleaned up",
                    failure.what());
      }
      throw;
    }
  }

  const ClaimContext& context_;
  const ClaimRef& ref_;
  std::optional<Claim>& claim_;
  const CallContext& call_;
  const std::function<void()>& on_busy_;
  std::shared_ptr<BackendApi> backend_;
};

}  // namespace

Record prepare_claim(const ClaimContext& context, const ClaimRef& ref, std::optional<Claim>& claim,
                     const CallContext& call, const std::function<void()>& on_busy) {
  return Preparation(context, ref, claim, call, on_busy).run();
}

}  // namespace polydra::core
