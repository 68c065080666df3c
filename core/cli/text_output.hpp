// What the commands print by default.
#pragma once

#include "core/cli/inspection/finding.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

std::string findings_text(const Findings& findings);
std::string devices_text(const std::vector<DeviceReport>& devices);
std::string claims_text(const std::vector<ClaimReport>& claims);

}  // namespace polydra::core
