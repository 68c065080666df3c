#include "controller/node_pools/lifecycle/reporter.hpp"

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

Subject Reporter::subject_for(const std::string& pool) {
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

void Reporter::record(const Subject& subject, Severity severity, const std::string& reason,
                      const std::string& message) {
  context_.events.record(subject.resource, subject.meta, severity, reason, prefix_ + message);
}

void Reporter::started(const Subject& subject, Operation::Kind kind, const std::string& message) {
  record(subject, Severity::normal, reason_for(kind, "Started"), message);
}

void Reporter::succeeded(const Subject& subject, Operation::Kind kind, const std::string& pool) {
  context_.metrics.count(outcomes, {{"operation", name_of(kind)}, {"result", "succeeded"}});
  record(subject, Severity::normal, reason_for(kind, "Succeeded"),
         fmt::format("The node pool {} has been {}d", pool, name_of(kind)));
}

void Reporter::failed(const Subject& subject, Operation::Kind kind, const std::string& pool,
                      const std::string& cause) {
  context_.metrics.count(outcomes, {{"operation", name_of(kind)}, {"result", "failed"}});
  record(subject, Severity::warning, reason_for(kind, "Failed"),
         fmt::format("Cannot {} the node pool {}: {}", name_of(kind), pool, cause));
}

void Reporter::not_found(const Subject& subject, const std::string& pool) {
  record(subject, Severity::normal, "NodePoolNotFound",
         fmt::format("The node pool {} was gone already", pool));
}

void Reporter::in_use(const Subject& subject, const std::string& pool, const ObjectName& occupant) {
  record(subject, Severity::normal, "NodePoolInUse",
         fmt::format("The node pool {} is kept while the pod {} runs on it", pool, occupant.key()));
}

void Reporter::doubt(const Subject& pod, const std::string& cause) {
  record(pod, Severity::warning, "NodePoolMayNotSuit",
         "The job may not run on its node pool: " + cause);
}

void Reporter::refused(const Meta& pod, const std::string& cause) {
  record({resources::pods, pod}, Severity::warning, reason_for(Operation::Kind::creation, "Failed"),
         "The pod gets no node pool: " + cause);
}

}  // namespace polydra::controller::pools
