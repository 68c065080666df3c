// What the doctor's checks judge, and the checks themselves. Each returns at least one finding, and
// leaves its name for the caller to fill in. One that throws could not be made.
#pragma once

#include "core/cli/doctor/cluster_view.hpp"
#include "core/cli/inspection/finding.hpp"
#include "core/cli/inspection/node_inspector.hpp"

namespace polydra::core {

struct Evidence {
  /// With the running agent's mode and node name.
  Config config;
  NodeView node;
  /// Of each enabled backend, by its name; the stored one, if it does not load.
  std::map<std::string, Description> descriptions{};
  ClusterView cluster{};
};

inline Finding ok(std::string summary) { return {"", Outcome::ok, std::move(summary)}; }
inline Finding skipped(std::string reason) { return {"", Outcome::skipped, std::move(reason)}; }
inline Finding unchecked(const std::string& cause) { return skipped("could not check: " + cause); }
inline Finding warning(std::string summary, std::string fix,
                       std::vector<std::string> details = {}) {
  return {"", Outcome::warning, std::move(summary), std::move(fix), std::move(details)};
}
inline Finding failure(std::string summary, std::string fix,
                       std::vector<std::string> details = {}) {
  return {"", Outcome::failed, std::move(summary), std::move(fix), std::move(details)};
}

/// Adds one finding for problems that have the same fix, if there are any.
inline void add_all(Findings& findings, Outcome outcome, const std::vector<std::string>& problems,
                    std::string fix) {
  if (problems.empty()) return;
  findings.push_back(
      {"", outcome, problems[0], std::move(fix), {problems.begin() + 1, problems.end()}});
}

inline Findings or_else(Findings findings, Finding otherwise) {
  if (findings.empty()) findings.push_back(std::move(otherwise));
  return findings;
}

Findings check_bus(const Evidence& evidence);
Findings check_cdi(const Evidence& evidence);
Findings check_api(const Evidence& evidence);
Findings check_feature_gates(const Evidence& evidence);
Findings check_scheduler(const Evidence& evidence);
Findings check_limits(const Evidence& evidence);
Findings check_rivals(const Evidence& evidence);

}  // namespace polydra::core
