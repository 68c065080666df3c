// The module tpu/metrics.so, which asks workloads for libtpu's metrics. It links gRPC.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tpu/rules/runtime_metrics.hpp"

namespace polydra::tpu {

struct MetricQuery {
  std::string address;  ///< The workload's IP address.
  const RuntimeMetric* metric = nullptr;
  std::vector<Sample> samples;
  std::string failure;  ///< Empty if the workload answered.
};

struct MetricsModule {
  const char* release;
  /// Sends all queries at once and fills in their results. It returns within `timeout`, whatever
  /// the workloads do.
  void (*query)(std::vector<MetricQuery>& queries, const std::string& port,
                std::chrono::milliseconds timeout);
};

}  // namespace polydra::tpu
