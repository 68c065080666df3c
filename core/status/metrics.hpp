#pragma once

#include "core/status/report/report.hpp"
#include "core/status/statistics.hpp"

namespace polydra::core {

/// Nothing if the reading's name or unit cannot be part of one.
std::optional<std::string> metric_name(const Reading& reading);

/// In Prometheus' text format.
std::string render_metrics(const NodeReport& report, const Statistics& statistics);

}  // namespace polydra::core
