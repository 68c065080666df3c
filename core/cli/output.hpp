// Formats the commands' results, as text for people (text_output.cpp) or as JSON (json_output.cpp).
#pragma once

#include "core/base/json.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/inspection/finding.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

/// Prints the findings and returns the exit status, which is 1 if a check failed.
int print_findings(const Findings& findings, Output output);

enum class Folding { none, idle_parts };

struct DeviceTable {
  std::string text{};
  /// How many partitions and trays were left out, since no one holds them and they add nothing.
  std::size_t folded = 0;
};

DeviceTable devices_text(const std::vector<DeviceReport>& devices, Folding folding);
std::string claims_text(const std::vector<ClaimReport>& claims);

enum class JsonLayout { indented, one_line };

/// The result is pure ASCII, so that no control character reaches a terminal.
std::string json_text(const Json& json, JsonLayout layout = JsonLayout::indented);
std::string findings_json(const Findings& findings);
std::string devices_json(const std::vector<DeviceReport>& devices, JsonLayout layout);
std::string claims_json(const std::vector<ClaimReport>& claims);

}  // namespace polydra::core
