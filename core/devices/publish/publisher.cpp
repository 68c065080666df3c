#include "core/devices/publish/publisher.hpp"

#include <algorithm>

#include "core/devices/publish/features.hpp"
#include "core/devices/publish/slice_states.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t most_remembered = 4096;
// With several API servers an upgrade need not interrupt the watch, yet it changes how counters
// must be laid out, and whether they are safe.
constexpr auto version_check_interval = 1min;
// Another agent, or a command, may be the one to release a claim, and that sends no event.
constexpr auto claim_check_interval = 1s;
constexpr auto reasons_interval = 1min;

std::string change_key(const WatchEvent& event) {
  return event.uid + "/" + (event.type == WatchEvent::Type::deleted ? "" : event.resource_version);
}

}  // namespace

Publisher::Publisher(PoolSpec pool, Inventory& inventory, Cluster& cluster, Sources sources)
    : pool_(std::move(pool)),
      inventory_(inventory),
      cluster_(cluster),
      sources_(std::move(sources)),
      reasons_due_(after(reasons_interval)) {
  worker_.start("publishing " + pool_.driver, [this](const auto& stop) { return step(stop); });
}

void Publisher::set_role(Role role) {
  if (role_.exchange(role) != role) worker_.wake();
}

void Publisher::stop() {
  worker_.stop();
  watch_ = {};
}

std::optional<std::string> Publisher::problem() {
  const std::lock_guard lock(mutex_);
  return problem_;
}

void Publisher::set_problem(std::optional<std::string> problem) {
  const std::lock_guard lock(mutex_);
  problem_ = std::move(problem);
}

TimePoint Publisher::step(const std::stop_token& stop) {
  take_watch_events(stop);
  const auto snapshot = inventory_.snapshot();
  const Role role = role_;
  if (role != Role::leader || !snapshot->settled) {
    keep_watching(false);
    actual_.reset();
  }
  if (role == Role::none || !snapshot->settled) return never;
  try {
    if (role == Role::leader) {
      const bool published = reconcile(*snapshot, {after(30s), stop});
      set_problem(published ? std::optional<std::string>()
                            : "its devices are not offered until the kubelet has registered it");
      return std::min(waits_for_claims_ ? after(claim_check_interval) : version_check_due_,
                      has_stale_reasons_ ? reasons_due_ : never);
    }
    if (problem()) cluster_.slices(pool_.driver, {after(30s), stop});
    set_problem(std::nullopt);
    return never;
  } catch (const std::exception& error) {
    actual_.reset();
    const auto* refusal = dynamic_cast<const ApiError*>(&error);
    if (refusal != nullptr && (refusal->status() == 409 || refusal->is_missing_object())) {
      last_conflict_ = Clock::now();
      return after(conflict_retry_.next());
    }
    if (refusal != nullptr && refusal->status() == 422) features_.reset();
    set_problem(fmt::format("its devices are not published: {}", error.what()));
    throw;
  }
}

// The watch only says that someone else was at work; the list that follows says what they did.
// Merging its events with our own writes instead would lose a deletion that overtakes a write.
void Publisher::take_watch_events(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto events = std::exchange(events_, {});
  const bool missed = std::exchange(missed_events_, false);
  lock.unlock();
  bool foreign = false;
  for (const auto& event : events) foreign = own_changes_.erase(change_key(event)) == 0 || foreign;
  if (missed) features_.reset();
  if (missed || foreign) actual_.reset();
  if (own_changes_.size() > most_remembered) own_changes_.clear();
  if (Clock::now() - last_conflict_ > 5s) conflict_retry_.reset();
  if (foreign) {
    pause_for(conflict_retry_.next(), stop);
    last_conflict_ = Clock::now();
  }
}

void Publisher::learn_features(const Snapshot& snapshot, const CallContext& call) {
  if (features_ && Clock::now() >= version_check_due_ &&
      cluster_.server_version(call) != features_->version) {
    features_.reset();
  }
  if (!features_ && needs_features(snapshot)) features_ = probe_features(cluster_, pool_, call);
  if (features_ && features_->taints && !features_->notices && !snapshot.notices.empty())
    features_->notices = probe_notices(cluster_, pool_, call);
  if (!has_counters(snapshot)) {
    version_check_due_ = never;
  } else if (version_check_due_ == never || Clock::now() >= version_check_due_) {
    version_check_due_ = after(version_check_interval);
  }
}

bool Publisher::reconcile(const Snapshot& snapshot, const CallContext& call) {
  keep_watching(snapshot.offered && !snapshot.devices.empty());
  learn_features(snapshot, call);
  const auto features = features_.value_or(Features());
  const auto held = depends_on_holdings(snapshot, features) ? sources_.holdings() : Holdings();
  auto [desired, warnings, waits_for_claims] = desired_pool(snapshot, pool_, features, held);
  waits_for_claims_ = waits_for_claims;
  for (const auto& shortfall : warnings) {
    if (logged_warnings_.insert(shortfall).second) log::warn("{}: {}", pool_.driver, shortfall);
  }
  if (!actual_) {
    const auto listed = cluster_.slices(pool_.driver, call);
    actual_.emplace();
    for (const auto& slice : listed) actual_->emplace(slice.name, slice);
  }
  has_stale_reasons_ = Clock::now() < reasons_due_ && keep_published_reasons(*actual_, desired);
  const auto changes = changes_between(*actual_, std::move(desired), last_generation_);
  const bool creates =
      std::ranges::any_of(changes.write, [](const Slice& slice) { return slice.uid.empty(); });
  if (creates && !sources_.is_registered()) return false;
  for (const auto& slice : changes.remove) {
    cluster_.remove(slice, call);
    own_changes_.insert(slice.uid + "/");
    actual_->erase(slice.name);
  }
  // Slices vanish with their Node, which may have come back with another UID.
  if (creates || (!changes.write.empty() && node_uid_.empty())) {
    node_uid_ = cluster_.node(call).uid;
  }
  for (const auto& slice : changes.write) write(slice, call);
  return true;
}

void Publisher::write(const Slice& slice, const CallContext& call) {
  auto stored =
      cluster_.write(slice, {pool_.driver, pool_.node_name, node_uid_}, Cluster::Write::real, call);
  own_changes_.insert(stored.uid + "/" + stored.resource_version);
  last_generation_ = std::max(last_generation_, slice.pool.generation);
  // Servers may differ in their gates during an upgrade, so the probe's answer is not final.
  if (features_ && note_dropped(*features_, slice, stored)) {
    worker_.wake();
  } else if (stored.devices != slice.devices || stored.counters != slice.counters) {
    stored.devices = slice.devices;
    stored.counters = slice.counters;
  }
  stored.states = slice.states;
  reasons_due_ = after(reasons_interval);
  (*actual_)[slice.name] = std::move(stored);
}

void Publisher::keep_watching(bool wanted) {
  if (!wanted) watch_ = {};
  if (!wanted || watch_.joinable()) return;
  const WatchSpec spec{
      .path = [this](const CallContext& call) { return cluster_.slices_path(pool_.driver, call); },
      .on_event =
          [this](const WatchEvent& event) {
            const std::lock_guard lock(mutex_);
            events_.push_back(event);
            worker_.wake();
          },
      .on_gap =
          [this] {
            const std::lock_guard lock(mutex_);
            missed_events_ = true;
            worker_.wake();
          }};
  watch_ = std::jthread([this, spec](const std::stop_token& stop) {
    name_thread("watch slices");
    watch_forever(cluster_.api(), spec, stop);
  });
}

}  // namespace polydra::core
