#pragma once

#include "core/status/report/report.hpp"
#include "core/status/statistics.hpp"

namespace polydra::core {

/// Returns nothing if the reading's name and unit make an invalid or reserved metric name.
std::optional<std::string> metric_name(const Reading& reading);

/// Renders the body of /metrics in Prometheus' text format.
std::string render_metrics(const NodeReport& report, const Statistics& statistics);

}  // namespace polydra::core
