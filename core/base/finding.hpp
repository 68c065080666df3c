// The result of one check of `polydra doctor` or of the conformance suite.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/base/json.hpp"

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
  /// The requirement of the backend ABI that a conformance check tests.
  std::string rule{};
  bool operator==(const Finding&) const = default;
};

using Findings = std::vector<Finding>;

/// Such as "1 device" or "2 devices".
inline std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

inline auto count_of(Outcome outcome, const Findings& findings) {
  return std::ranges::count(findings, outcome, &Finding::outcome);
}

/// An entry for each finding, and then how many there are of each outcome.
std::string findings_text(const Findings& findings);

// Scripts depend on the fields of these two, so never rename or remove one.
Json finding_json(const Finding& finding);
Json findings_json(const Findings& findings);

/// Reads what findings_json gives, or throws. A status that this release does not know is a
/// warning.
Findings parse_findings(const Json& json);

}  // namespace polydra::core
