// What -o json prints. Scripts depend on these fields, so they are only ever added to.
#pragma once

#include "core/cli/checked_config.hpp"
#include "core/cli/inspection/finding.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

enum class JsonLayout { indented, one_line };

std::string findings_json(const Findings& findings);
std::string devices_json(const std::vector<DeviceReport>& devices, JsonLayout layout);
std::string claims_json(const std::vector<ClaimReport>& claims);
std::string config_json(const CheckedConfig& checked);

/// In quotes, with no control character left bare.
std::string toml_string(const std::string& text);

}  // namespace polydra::core
