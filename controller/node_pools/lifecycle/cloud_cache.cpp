#include "controller/node_pools/lifecycle/cloud_cache.hpp"

#include "controller/node_pools/design/identity.hpp"

namespace polydra::controller::pools {

std::vector<Operation> CloudCache::poll(Stop stop) {
  std::vector<Operation> ended;
  for (auto entry = followed_.begin(); entry != followed_.end();) {
    if (throttle_.is_waiting() || entry->second.next_poll.is_waiting() ||
        poll_one(entry->second, stop)) {
      ++entry;
      continue;
    }
    if (entry->second.operation.done) ended.push_back(entry->second.operation);
    entry = followed_.erase(entry);
    stale_ = true;
  }
  return ended;
}

bool CloudCache::poll_one(Followed& followed, Stop stop) {
  auto& operation = followed.operation;
  if (operation.done) return false;
  try {
    auto latest = provider_->poll(operation, stop);
    poll_warnings_.clear();
    if (!latest) {
      log::warn("node_pools: GKE no longer knows {}; going by the status of the pool {}",
                operation.id, operation.pool);
      return false;
    }
    operation = std::move(*latest);
  } catch (const CloudError& error) {
    note_throttling(error);
    if (!stop.stop_requested())
      poll_warnings_.update(
          fmt::format("node_pools: cannot poll an operation: {}; retrying", error.what()));
  }
  if (!operation.done && Clock::now() >= followed.give_up_at) {
    operation.done = true;
    operation.error = fmt::format("{} is not done after {} s", operation.id,
                                  core::whole_seconds(settings_.operation_timeout));
  }
  followed.next_poll.renew();
  return !operation.done;
}

bool CloudCache::refresh(bool wanted, Stop stop) {
  if (wanted || Clock::now() >= list_at_) stale_ = true;
  if (!stale_ || throttle_.is_waiting() || failed_list_.is_waiting()) return false;
  try {
    list(stop);
    failed_list_.clear();
    throttle_.clear();
    list_warnings_.clear();
    stale_ = false;
    is_up_ = true;
  } catch (const CloudError& error) {
    note_throttling(error);
    failed_list_.renew(error.retry_after());
    is_up_ = false;
    if (!stop.stop_requested())
      list_warnings_.update(
          fmt::format("node_pools: cannot list the pools: {}; retrying", error.what()));
  }
  return is_up_;
}

void CloudCache::list(Stop stop) {
  // In this order, a creation that ends in between is seen once rather than never.
  const auto missed =
      may_have_missed_operations_ ? provider_->unfinished(stop) : std::vector<Operation>();
  auto listed = provider_->list(stop);
  may_have_missed_operations_ = false;
  pools_.clear();
  for (auto& pool : listed) pools_.emplace(std::string(pool.name), std::move(pool));
  const auto is_ours = [&](const CloudPool& pool) {
    const auto owner = owner_in(pool.labels);
    return owner && settings_.serves(owner->namespace_name);
  };
  for (const auto& operation : missed) {
    const auto* pool = find(operation.pool);
    if (!is_changing(operation.pool) && (pool == nullptr || is_ours(*pool))) follow(operation);
  }
  // No operation will tell of the end of these.
  const bool unsettled = std::ranges::any_of(pools_, [&](const auto& entry) {
    const auto status = entry.second.status;
    return (status == CloudPool::Status::provisioning || status == CloudPool::Status::stopping) &&
           !is_changing(entry.first) && is_ours(entry.second);
  });
  unsettled ? unsettled_.renew() : unsettled_.clear();
  list_at_ = std::min(after(settings_.resync), unsettled ? unsettled_.until() : never);
}

TimePoint CloudCache::due() const {
  auto due = std::max(stale_ ? Clock::now() : list_at_, failed_list_.until());
  for (const auto& entry : followed_) due = std::min(due, entry.second.next_poll.until());
  return throttle_.is_waiting() ? throttle_.until() : due;
}

void CloudCache::follow(const Operation& operation) {
  followed_
      .insert_or_assign(operation.pool, Followed{operation, after(settings_.operation_timeout)})
      .first->second.next_poll.renew();
}

bool CloudCache::start(const PoolChange& change, Stop stop) {
  try {
    const auto operation = change.kind == Operation::Kind::creation
                               ? provider_->ensure(change.node_pool, stop)
                               : provider_->remove(change.pool, stop);
    if (operation) {
      follow(*operation);
    } else {
      stale_ = may_have_missed_operations_ = true;
    }
    return operation.has_value();
  } catch (const CloudError& error) {
    note_throttling(error);
    if (error.kind() == CloudError::Kind::uncertain) stale_ = may_have_missed_operations_ = true;
    throw;
  }
}

void CloudCache::note_throttling(const CloudError& error) {
  if (error.kind() == CloudError::Kind::throttled || error.retry_after() > Duration())
    throttle_.renew(error.retry_after());
}

const CloudPool* CloudCache::find(const std::string& pool) const {
  const auto found = pools_.find(pool);
  return found == pools_.end() ? nullptr : &found->second;
}

std::int64_t CloudCache::running(Operation::Kind kind) const {
  return std::ranges::count_if(
      followed_, [&](const auto& entry) { return entry.second.operation.kind == kind; });
}

std::int64_t CloudCache::managed_count() const {
  const auto unlisted = std::ranges::count_if(followed_, [&](const auto& entry) {
    return entry.second.operation.kind == Operation::Kind::creation &&
           !pools_.contains(entry.first);
  });
  return unlisted + std::ranges::count_if(
                        pools_, [](const auto& entry) { return is_managed(entry.second.labels); });
}

}  // namespace polydra::controller::pools
