#include "controller/node_pools/lifecycle/changes.hpp"

namespace polydra::controller::pools {

Changes::Record& Changes::record_of(const std::string& pool) {
  const Hold hold(settings_.first_retry, settings_.first_retry * 32);
  return records_.try_emplace(pool, Record{hold, hold}).first->second;
}

TimePoint Changes::held_until(const std::string& pool, Operation::Kind kind) const {
  const auto found = records_.find(pool);
  if (found == records_.end()) return {};
  const auto& record = found->second;
  return std::max(record.brief.until(),
                  (kind == Operation::Kind::creation ? record.creation : record.deletion).until());
}

void Changes::create(const std::string& pool, const Json& node_pool, const Subject& subject,
                     const std::string& message, Stop stop) {
  record_of(pool).failure_counted = false;
  start(
      pool, Operation::Kind::creation, subject, message,
      [&] { return cloud_.create(node_pool, stop); }, stop);
}

void Changes::remove(const std::string& pool, const Subject& subject, const std::string& message,
                     Stop stop) {
  start(
      pool, Operation::Kind::deletion, subject, message, [&] { return cloud_.remove(pool, stop); },
      stop);
}

void Changes::start(const std::string& pool, Operation::Kind kind, const Subject& subject,
                    const std::string& message, const std::function<bool()>& request, Stop stop) {
  auto& record = record_of(pool);
  try {
    if (request()) {
      record.brief.clear();
      record.subject = subject;
      reporter_.started(subject, kind, message);
      return;
    }
    // The next list should show why, but may lag.
    record.brief.renew();
    if (kind == Operation::Kind::deletion) reporter_.not_found(subject, pool);
  } catch (const CloudError& error) {
    if (stop.stop_requested()) return;
    (error.kind() == CloudError::Kind::refused ? record.after_failure(kind) : record.brief).renew();
    if (error.kind() == CloudError::Kind::busy) {
      log::info("node_pools: waiting to {} {}: {}", name_of(kind), pool, error.what());
    } else {
      reporter_.failed(subject, kind, pool, error.what());
    }
  }
}

void Changes::follow_up(Stop stop) {
  for (const auto& operation : cloud_.poll(stop)) finish(operation);
  // A record outlasts its pool for a while, or else each new attempt would start a new back-off.
  std::erase_if(records_, [&, long_ago = Clock::now() - 30min](const auto& entry) {
    const auto& record = entry.second;
    const auto last =
        std::max({record.creation.until(), record.deletion.until(), record.brief.until()});
    return cloud_.find(entry.first) == nullptr && !cloud_.is_changing(entry.first) &&
           (last == TimePoint() || last < long_ago);
  });
}

void Changes::finish(const Operation& operation) {
  auto& record = record_of(operation.pool);
  auto subject = std::exchange(record.subject, std::nullopt);
  // Then nothing shows that the operation was ours.
  if (!subject && cloud_.find(operation.pool) == nullptr) return;
  if (!subject) subject = reporter_.subject_for(operation.pool);
  if (operation.error.empty()) {
    record.after_failure(operation.kind).clear();
    reporter_.succeeded(*subject, operation.kind, operation.pool);
    return;
  }
  record.after_failure(operation.kind).renew();
  if (operation.kind == Operation::Kind::creation) record.failure_counted = true;
  reporter_.failed(*subject, operation.kind, operation.pool, operation.error);
}

void Changes::claim(const std::string& pool, const Meta& pod) {
  // Also where the Job has restarted, and the pod that was told of the start is gone.
  auto& subject = record_of(pool).subject;
  if (!subject || subject->resource.kind == resources::pods.kind)
    subject = Subject{resources::pods, pod};
}

void Changes::notice_broken(const CloudPool& pool, const Meta& pod) {
  auto& record = record_of(pool.name);
  if (std::exchange(record.failure_counted, true)) return;
  record.creation.renew();
  reporter_.failed({resources::pods, pod}, Operation::Kind::creation, pool.name,
                   "GKE reports an error in it, and it will be made anew: " +
                       core::printable(pool.problem, 700));
}

}  // namespace polydra::controller::pools
