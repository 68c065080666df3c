#include "controller/node_pools/lifecycle/operations.hpp"

#include "controller/node_pools/design/keys.hpp"

namespace polydra::controller::pools {
namespace {

constexpr Metric outcomes{"node_pool_operations_total",
                          "Creations and deletions of node pools that have succeeded or failed."};

std::string reason_for(Operation::Kind kind, std::string_view stage) {
  return fmt::format("NodePool{}{}", kind == Operation::Kind::creation ? "Creation" : "Deletion",
                     stage);
}

}  // namespace

const char* name_of(Operation::Kind kind) {
  return kind == Operation::Kind::creation ? "create" : "delete";
}

Reporter::Reporter(const Context& context, const NodePoolSettings& settings)
    : context_(context),
      prefix_(settings.provider == NodePoolSettings::Provider::dry_run ? "Dry run: " : "") {
  for (const auto kind : {Operation::Kind::creation, Operation::Kind::deletion}) {
    for (const auto* result : {"succeeded", "failed"})
      context_.metrics.count(outcomes, {{"operation", name_of(kind)}, {"result", result}}, 0);
  }
}

EventTarget Reporter::target_for(const std::string& pool) {
  try {
    const auto query = "?limit=1&" + label_query(fmt::format("{}={}", keys::node_pool, pool));
    const auto page =
        context_.api.client().get(context_.api.path(resources::nodes) + query, {after(5s)});
    if (const auto& nodes = items_of(page, "items"); !nodes.empty())
      return {resources::nodes, parse_meta(nodes[0])};
  } catch (const Error& error) {
    log::debug("node_pools: cannot look for a Node of {}: {}", pool, error.what());
  }
  return {resources::namespaces, Meta{{"", context_.own_namespace}}};
}

void Reporter::record(const EventTarget& target, Severity severity, const std::string& reason,
                      const std::string& message) {
  context_.events.record(target.resource, target.meta, severity, reason, prefix_ + message);
}

void Reporter::succeeded(const EventTarget& target, Operation::Kind kind, const std::string& pool) {
  context_.metrics.count(outcomes, {{"operation", name_of(kind)}, {"result", "succeeded"}});
  record(target, Severity::normal, reason_for(kind, "Succeeded"),
         fmt::format("The node pool {} has been {}d", pool, name_of(kind)));
}

void Reporter::failed(const EventTarget& target, Operation::Kind kind, const std::string& pool,
                      const std::string& cause) {
  context_.metrics.count(outcomes, {{"operation", name_of(kind)}, {"result", "failed"}});
  record(target, Severity::warning, reason_for(kind, "Failed"),
         fmt::format("Cannot {} the node pool {}: {}", name_of(kind), pool, cause));
}

void Reporter::refused(const Meta& pod, const std::string& cause) {
  record({resources::pods, pod}, Severity::warning, reason_for(Operation::Kind::creation, "Failed"),
         "The pod gets no node pool: " + cause);
}

PoolOperations::Record& PoolOperations::record_of(const std::string& pool) {
  const RetryBackoff backoff(settings_.first_retry, settings_.first_retry * 32);
  return records_.try_emplace(pool, Record{backoff, backoff}).first->second;
}

TimePoint PoolOperations::retry_at(const std::string& pool, Operation::Kind kind) const {
  const auto found = records_.find(pool);
  if (found == records_.end()) return {};
  const auto& record = found->second;
  return std::max(record.transient.until(),
                  (kind == Operation::Kind::creation ? record.creation : record.deletion).until());
}

void PoolOperations::start(const PoolChange& change, const EventTarget& target,
                           const std::string& message, Stop stop) {
  const auto& [kind, pool, node_pool] = change;
  auto& record = record_of(pool);
  if (kind == Operation::Kind::creation) record.failure_counted = false;
  try {
    if (cloud_.start(change, stop)) {
      record.transient.clear();
      record.target = target;
      reporter_.record(target, Severity::normal, reason_for(kind, "Started"), message);
      return;
    }
    // The next list should show why, but may lag.
    record.transient.renew();
    if (kind == Operation::Kind::deletion) {
      reporter_.record(target, Severity::normal, "NodePoolNotFound",
                       fmt::format("The node pool {} was gone already", pool));
    }
  } catch (const CloudError& error) {
    if (stop.stop_requested()) return;
    (error.kind() == CloudError::Kind::refused ? record.after_failure(kind) : record.transient)
        .renew();
    if (error.kind() == CloudError::Kind::busy) {
      log::info("node_pools: waiting to {} {}: {}", name_of(kind), pool, error.what());
    } else {
      reporter_.failed(target, kind, pool, error.what());
    }
  }
}

void PoolOperations::report_finished(Stop stop) {
  for (const auto& operation : cloud_.poll(stop)) finish(operation);
  // A record outlasts its pool for a while, or else each new attempt would start a new back-off.
  std::erase_if(records_, [&, long_ago = Clock::now() - 30min](const auto& entry) {
    const auto& record = entry.second;
    const auto last =
        std::max({record.creation.until(), record.deletion.until(), record.transient.until()});
    return cloud_.find(entry.first) == nullptr && !cloud_.is_changing(entry.first) &&
           (last == TimePoint() || last < long_ago);
  });
}

void PoolOperations::finish(const Operation& operation) {
  auto& record = record_of(operation.pool);
  auto target = std::exchange(record.target, std::nullopt);
  // Without a target and without a pool, nothing shows that the operation was ours.
  if (!target && cloud_.find(operation.pool) == nullptr) return;
  if (!target) target = reporter_.target_for(operation.pool);
  if (operation.error.empty()) {
    record.after_failure(operation.kind).clear();
    reporter_.succeeded(*target, operation.kind, operation.pool);
    return;
  }
  record.after_failure(operation.kind).renew();
  if (operation.kind == Operation::Kind::creation) record.failure_counted = true;
  reporter_.failed(*target, operation.kind, operation.pool, operation.error);
}

void PoolOperations::report_to(const std::string& pool, const Meta& pod) {
  // An earlier pod is replaced too, since the Job may have restarted and that pod may be gone.
  auto& target = record_of(pool).target;
  if (!target || target->resource.kind == resources::pods.kind)
    target = EventTarget{resources::pods, pod};
}

void PoolOperations::notice_broken(const CloudPool& pool, const Meta& pod) {
  auto& record = record_of(pool.name);
  if (std::exchange(record.failure_counted, true)) return;
  record.creation.renew();
  reporter_.failed({resources::pods, pod}, Operation::Kind::creation, pool.name,
                   "GKE reports an error in the pool, so it will be recreated: " +
                       core::printable(pool.problem, 700));
}

}  // namespace polydra::controller::pools
