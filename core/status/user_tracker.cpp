#include "core/status/user_tracker.hpp"

#include <algorithm>

namespace polydra::core {

UserTracker::Triggers UserTracker::triggers_of(const Record& record, const Snapshot& snapshot,
                                               const KubeletView& seen, const Tracked& tracked) {
  Triggers triggers;
  for (const auto& held : record.devices) {
    const auto* known = snapshot.find(held.name);
    if (known != nullptr && known->health.health != Health::healthy)
      triggers.unhealthy[held.name] = known->health.health;
  }
  if (seen.neighbours == nullptr) return triggers;
  // Any new pod may use the claim from an init container, and must hear of a fault.
  for (const auto& pod : triggers.unhealthy.empty() ? seen.users : *seen.neighbours) {
    if (!tracked.reserved.contains(pod)) triggers.pods.insert(pod);
  }
  for (const auto& pod : tracked.reserved) {
    if (!seen.neighbours->contains(pod)) triggers.pods.insert(pod);
  }
  return triggers;
}

// A reservation outlasts its pod by a moment, and the kubelet's list may not have a new pod yet.
ClaimUsers UserTracker::users_of(const KubeletView& seen, const Tracked& tracked) {
  auto users = tracked.requests;
  for (const auto& pod : seen.users) users.try_emplace(pod);
  for (const auto& pod : tracked.reserved) {
    if (seen.neighbours == nullptr || seen.neighbours->contains(pod)) users.try_emplace(pod);
  }
  if (!users.empty()) return users;
  for (const auto& pod : tracked.reserved) users.try_emplace(pod);
  return users;
}

void UserTracker::read_claim(const ClaimRef& ref, Tracked& tracked,
                             const std::stop_token& stop) const {
  try {
    const auto claim = driver_.context.cluster->claim(ref, {after(10s), stop});
    tracked.reserved.clear();
    if (claim && claim->ref.uid == ref.uid)
      tracked.reserved.insert(claim->pods.begin(), claim->pods.end());
  } catch (const ApiError& error) {
    // The kubelet's credentials lose sight of a claim with its last pod.
    if (error.status() != 403) throw;
  }
}

void UserTracker::read_pods(const Record& record, const KubeletView& seen, Tracked& tracked,
                            const std::stop_token& stop) const {
  const bool divisible =
      seen.has_other_drivers || std::ranges::any_of(record.devices, [&](const HeldDevice& device) {
        return device.request != record.devices.front().request;
      });
  if (!divisible) return;
  const auto& claim = record.claim;
  for (const auto& name : seen.users) {
    if (tracked.requests.contains(name)) continue;
    auto pod = driver_.context.cluster->pod(claim.namespace_name, name, {after(10s), stop});
    tracked.requests[name] = std::move(pod.requests[claim.name]);
  }
}

void UserTracker::update(const Snapshot& snapshot, const std::vector<Record>& records,
                         const std::set<std::string>& doubted, const std::stop_token& stop) {
  auto listing = driver_.pod_resources.listing();
  const bool has_list = !listing.pods.empty();
  std::map<std::string, KubeletView> views;
  for (const auto& given : listing.assignments) {
    auto& seen = views[given.namespace_name + "/" + given.claim];
    seen.users.insert(given.pod);
    seen.has_other_drivers |= given.provider != driver_.context.driver;
  }
  decltype(tracked_) current;
  UsersByClaim users;
  std::exception_ptr failure;
  for (const auto& record : records) {
    const auto& claim = record.claim;
    if (claim.name.empty()) continue;
    auto& seen = views[claim.label()];
    if (has_list) seen.neighbours = &listing.pods[claim.namespace_name];
    auto& tracked = current[claim.uid] = tracked_.contains(claim.uid)
                                             ? std::move(tracked_[claim.uid])
                                             : Tracked{{record.pods.begin(), record.pods.end()}};
    std::erase_if(tracked.requests,
                  [&](const auto& user) { return !seen.users.contains(user.first); });
    try {
      const bool changed = triggers_of(record, snapshot, seen, tracked) != tracked.triggers;
      if (!failure && (changed || doubted.contains(claim.uid))) {
        read_claim(claim, tracked, stop);
        tracked.triggers = triggers_of(record, snapshot, seen, tracked);
      }
      if (!failure) read_pods(record, seen, tracked, stop);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    users[claim.uid] = users_of(seen, tracked);
  }
  tracked_ = std::move(current);
  driver_.users.set(std::move(users));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace polydra::core
