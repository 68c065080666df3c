// A TPU shows the host no readings. They come from the workloads that hold the chips.
#pragma once

#include <atomic>
#include <polydra/claim.hpp>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>

#include "tpu/metrics/client.hpp"
#include "tpu/rules/machine.hpp"
#include "tpu/settings.hpp"

namespace polydra::tpu {

/// Thread-safe.
class Telemetry {
 public:
  Telemetry(Host host, const Settings& settings) : host_(host), settings_(settings) {}

  /// Returns within a second, whatever the workloads do.
  void measure(const Machine& machine, const std::vector<Usage>& usages, ReadingSink out);

 private:
  void send(std::vector<MetricQuery>& queries);

  Host host_;
  const Settings& settings_;
  std::atomic<const MetricsModule*> module_ = nullptr;
};

}  // namespace polydra::tpu
