#include "controller/runtime/election.hpp"

#include <random>

#include "core/base/process.hpp"

namespace polydra::controller {
namespace {

std::string micro_time() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  auto text = core::format_timestamp(now / 1s);
  text.pop_back();
  return fmt::format("{}.{:06}Z", text, now / 1us % 1'000'000);
}

}  // namespace

Election::Election(core::ApiClient& client, ObjectName lease, Duration duration)
    : client_(client),
      lease_(std::move(lease)),
      duration_(duration),
      identity_(fmt::format("{}_{:08x}", core::host_name(), std::random_device()())) {}

bool Election::run(const std::function<void()>& on_elected, const std::stop_token& stop) {
  Api api(
      client_, stop, [] {}, duration_ / 3);
  log::WarningDeduper warnings;
  bool was_elected = false;
  do {
    const auto began = Clock::now();
    try {
      if (acquire_or_renew(api)) {
        leader_until_ = began + duration_ * 2 / 3;
        if (!std::exchange(was_elected, true)) on_elected();
      } else if (was_elected) {
        leader_until_ = TimePoint();
      }
      problem_.set("");
      warnings.clear();
    } catch (const Error& error) {
      const auto* refusal = dynamic_cast<const ApiError*>(&error);
      if (stop.stop_requested() || (refusal != nullptr && refusal->status() == 409 && !was_elected))
        continue;
      problem_.set(fmt::format("cannot hold the Lease {}: {}", lease_.key(), error.what()));
      warnings.update(problem());
    }
    if (was_elected && !is_leader()) return false;
  } while (core::pause_for(core::jittered(duration_ / 8), stop));
  return true;
}

// Only this machine's clock is used, since the holder's may differ.
bool Election::has_expired(const Json& spec) {
  const auto holder = text_of(spec, "holderIdentity");
  if (holder.empty()) return true;
  if (holder != text_of(last_seen_, "holderIdentity"))
    log::info("standing by, since {} is the leader", holder);
  if (std::exchange(last_seen_, spec) != spec) last_changed_ = Clock::now();
  return Clock::now() - last_changed_ >=
         std::chrono::seconds(int_of(spec, "leaseDurationSeconds").value_or(0));
}

bool Election::acquire_or_renew(Api& api) {
  const auto found = api.find(resources::leases, lease_);
  auto lease = found.value_or(
      Json{{"metadata", {{"namespace", lease_.namespace_name}, {"name", lease_.name}}}});
  auto& spec = lease["spec"];
  if (text_of(spec, "holderIdentity") != identity_) {
    if (!has_expired(spec)) return false;
    spec["leaseTransitions"] = int_of(spec, "leaseTransitions").value_or(-1) + 1;
    spec["holderIdentity"] = identity_;
    spec["acquireTime"] = micro_time();
  }
  spec["leaseDurationSeconds"] = core::whole_seconds(duration_);
  spec["renewTime"] = micro_time();
  found ? api.update(resources::leases, lease) : api.create(resources::leases, lease);
  return true;
}

void Election::release() {
  if (leader_until_.exchange({}) == TimePoint()) return;
  try {
    Api api(
        client_, {}, [] {}, 2s);
    auto lease = api.find(resources::leases, lease_).value_or(Json());
    if (text_of(member(lease, "spec"), "holderIdentity") != identity_) return;
    lease["spec"].erase("holderIdentity");
    api.update(resources::leases, lease);
  } catch (const Error& error) {
    log::warn("cannot give up the Lease {}, so the next leader waits for it to expire: {}",
              lease_.key(), error.what());
  }
}

}  // namespace polydra::controller
