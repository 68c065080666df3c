#pragma once

#include <mutex>

#include "core/base/clock.hpp"
#include "core/base/worker.hpp"
#include "core/claims/context.hpp"
#include "core/model/claim.hpp"

namespace polydra::core {

struct Failure {
  /// This has only its `ref` if the claim could not be read.
  Claim claim;
  std::string cause;
  TimePoint time = Clock::now();
};

/// The claims whose last prepare failed, which is why their pods are stuck. It is thread-safe.
class Failures {
 public:
  /// Returns whether this is a new failure, rather than the same failure again.
  bool add(Failure failure);
  void erase(const std::string& uid);
  std::vector<Failure> current();

 private:
  void expire();

  std::mutex mutex_;
  std::map<std::string, Failure> by_uid_;
};

struct PreparedDevice {
  std::string request;
  std::string name;
  std::string share_id;
  std::vector<std::string> cdi_ids;
};

struct ClaimOutcome {
  std::vector<PreparedDevice> devices{};
  /// Empty on success.
  std::string error{};
};

/// By UID, one for each claim that was asked about.
using ClaimOutcomes = std::map<std::string, ClaimOutcome>;

enum class Verb { prepare, unprepare };

/// Answers the kubelet's calls in time. Each claim is worked on by a thread of its own, which goes
/// on past the answer if the backend is slow, holding the claim's lock and devices until it ends.
class ClaimService {
 public:
  struct Hooks {
    /// Work may have been left unfinished.
    std::function<void()> on_unfinished;
    /// A claim is waiting for devices that another holds.
    std::function<void()> on_busy;
    /// Called for each claim of a call.
    std::function<void(Verb, Duration, bool failed)> on_answer;
  };

  ClaimService(const ClaimContext& context, Hooks hooks)
      : context_(context), hooks_(std::move(hooks)) {}

  /// Work that has not begun is dropped once `is_cancelled` says so.
  ClaimOutcomes prepare(const std::vector<ClaimRef>& claims, TimePoint caller_deadline,
                        const std::function<bool()>& is_cancelled);
  /// Prepares a claim that the agent made up itself, and so is not in the API.
  ClaimOutcome prepare_own(const Claim& claim, TimePoint caller_deadline);
  ClaimOutcomes unprepare(const std::vector<ClaimRef>& claims, TimePoint caller_deadline);

  std::vector<Failure> failures() const { return failures_.current(); }

  /// Ends every wait that is not for the backend itself.
  void abandon() { tasks_.request_stop(); }

 private:
  ClaimOutcomes prepare_all(const std::vector<ClaimRef>& claims, const std::optional<Claim>& own,
                            TimePoint caller_deadline, const std::function<bool()>& is_cancelled);
  ClaimOutcome fail(Verb verb, Claim claim, std::string_view cause);
  ClaimOutcome time_out(Verb verb, const ClaimRef& ref);
  ClaimOutcome prepare_one(const ClaimRef& ref, std::optional<Claim> claim, TimePoint deadline,
                           std::stop_source cancellation);
  ClaimOutcome unprepare_one(const ClaimRef& ref, bool marked, TimePoint deadline);
  bool try_mark_released(const std::string& uid, TimePoint deadline);
  [[nodiscard]] TimePoint answer_by(TimePoint caller_deadline) const;

  const ClaimContext& context_;
  const Hooks hooks_;
  mutable Failures failures_;
  Tasks tasks_{"claim"};
};

}  // namespace polydra::core
