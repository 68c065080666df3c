#pragma once

#include "controller/node_pools/cloud/provider.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller::pools {

/// What an Event is about.
struct Subject {
  Resource resource;
  Meta meta;
};

/// Events under the reasons of Google's provisioner, and the counts of their outcomes.
class Reporter {
 public:
  Reporter(const Context& context, const NodePoolSettings& settings);

  /// A Node of the pool if it has one, or else the controller's Namespace.
  Subject subject_for(const std::string& pool);

  void started(const Subject& subject, Operation::Kind kind, const std::string& message);
  void succeeded(const Subject& subject, Operation::Kind kind, const std::string& pool);
  void failed(const Subject& subject, Operation::Kind kind, const std::string& pool,
              const std::string& cause);
  void not_found(const Subject& subject, const std::string& pool);
  void in_use(const Subject& subject, const std::string& pool, const ObjectName& occupant);
  /// The pool is made all the same.
  void doubt(const Subject& pod, const std::string& cause);
  /// Nothing was asked of the cloud.
  void refused(const Meta& pod, const std::string& cause);

 private:
  void record(const Subject& subject, Severity severity, const std::string& reason,
              const std::string& message);

  const Context& context_;
  const std::string prefix_;
};

/// As a metric's label.
const char* name_of(Operation::Kind kind);

}  // namespace polydra::controller::pools
