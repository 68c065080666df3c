// The job `node_labels`, which stands in for Node Feature Discovery. A reporter on each node writes
// a NodeFeatureReport, and the leader copies its labels to the Node.
#pragma once

#include "controller/runtime/context.hpp"
#include "core/base/files.hpp"

namespace polydra::controller {

/// The job runs until the result is destroyed.
std::shared_ptr<void> start_node_labels(const Context& context);

struct ReporterOptions {
  std::string node_name{};
  core::fs::path sys_dir = "/sys";
  core::fs::path feature_dir = "/etc/kubernetes/node-feature-discovery/features.d";
};

/// Keeps one node's report up to date until the result is destroyed.
std::shared_ptr<void> start_reporter(core::ApiClient& client, const ReporterOptions& options);

}  // namespace polydra::controller
