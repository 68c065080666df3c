// What one named check has found, for the doctor and the conformance suite alike.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace polydra::core {

enum class Outcome { ok, skipped, warning, failed };

inline const char* to_string(Outcome outcome) {
  if (outcome == Outcome::ok) return "ok";
  if (outcome == Outcome::skipped) return "skipped";
  return outcome == Outcome::warning ? "warning" : "failed";
}

struct Finding {
  std::string check;
  Outcome outcome = Outcome::ok;
  /// For a skipped check, why it was skipped.
  std::string summary{};
  std::string fix{};
  std::vector<std::string> details{};
  /// What the backend ABI asks for.
  std::string rule{};
};

using Findings = std::vector<Finding>;

inline auto count_of(Outcome outcome, const Findings& findings) {
  return std::count_if(findings.begin(), findings.end(),
                       [&](const Finding& finding) { return finding.outcome == outcome; });
}

}  // namespace polydra::core
