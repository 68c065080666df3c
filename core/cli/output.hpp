// Formats the commands' results, as text for people (text_output.cpp) or as JSON (json_output.cpp).
#pragma once

#include "core/base/finding.hpp"
#include "core/base/json_text.hpp"
#include "core/cli/commands.hpp"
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

Json devices_json(const std::vector<DeviceReport>& devices);
Json claims_json(const std::vector<ClaimReport>& claims);

}  // namespace polydra::core
