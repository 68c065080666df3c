// The agent's Prometheus metrics.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "core/base/clock.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

/// The agent's counters and histograms. It is thread-safe.
class Statistics {
 public:
  /// Starts the backend's series at zero, so that the first error shows as an increase.
  void add_backend(const std::string& backend);
  void count_call(const std::string& backend, bool prepare, Duration duration, bool failed);
  /// `status` is 0 if there was no answer.
  void count_request(const std::string& method, const std::string& path, long status);

  [[nodiscard]] std::vector<prometheus::MetricFamily> collect() const {
    return registry_.Collect();
  }

 private:
  struct CallFamilies {
    prometheus::Family<prometheus::Histogram>& durations;
    prometheus::Family<prometheus::Counter>& errors;
  };
  CallFamilies families_for(const std::string& call);

  prometheus::Registry registry_;
  const CallFamilies prepare_ = families_for("prepare");
  const CallFamilies unprepare_ = families_for("unprepare");
  prometheus::Family<prometheus::Counter>& requests_ =
      prometheus::BuildCounter()
          .Name("polydra_api_requests_total")
          .Help("Requests to the API server; a watch counts when it ends.")
          .Register(registry_);
};

/// Returns nothing if the reading's name and unit make an invalid or reserved metric name.
std::optional<std::string> metric_name(const Reading& reading);

/// Renders the body of /metrics in Prometheus' text format.
std::string render_metrics(const NodeReport& report, const Statistics& statistics);

}  // namespace polydra::core
