// The checks of `polydra doctor`, and their input. Each check returns at least one finding, and the
// caller fills in the check's name. A check that throws is reported as skipped.
#pragma once

#include "core/base/finding.hpp"
#include "core/cli/doctor/cluster_view.hpp"
#include "core/cli/inspection/node_inspector.hpp"

namespace polydra::core {

struct NodeFacts {
  /// If an agent is running, its mode and node name replace the configured ones.
  Config config;
  NodeView node;
  /// Each enabled backend's description by name, or the stored one if the backend does not load.
  /// Idle backends are left out, since they must not be opened and their chips are not ours.
  std::map<std::string, Description> descriptions{};
  ClusterView cluster{};
};

inline Finding ok(std::string summary) { return {"", Outcome::ok, std::move(summary)}; }
inline Finding skipped(std::string reason) { return {"", Outcome::skipped, std::move(reason)}; }
inline Finding not_checked(const std::string& cause) {
  return skipped("could not check: " + cause);
}
inline Finding warning(std::string summary, std::string fix) {
  return {"", Outcome::warning, std::move(summary), std::move(fix)};
}
inline Finding failure(std::string summary, std::string fix) {
  return {"", Outcome::failed, std::move(summary), std::move(fix)};
}

/// Adds one finding for all of these problems, which share a fix. Adds nothing if there are none.
inline void add_all(Findings& findings, Outcome outcome, const std::vector<std::string>& problems,
                    std::string fix) {
  if (problems.empty()) return;
  findings.push_back(
      {"", outcome, problems[0], std::move(fix), {problems.begin() + 1, problems.end()}});
}

/// Returns the findings, or `otherwise` if there are none.
inline Findings or_else(Findings findings, Finding otherwise) {
  if (findings.empty()) findings.push_back(std::move(otherwise));
  return findings;
}

Findings check_pci(const NodeFacts& facts);
Findings check_devices(const NodeFacts& facts);
Findings check_taint_rules(const NodeFacts& facts);
Findings check_cdi(const NodeFacts& facts);
Findings check_api(const NodeFacts& facts);
Findings check_feature_gates(const NodeFacts& facts);
Findings check_scheduler(const NodeFacts& facts);
Findings check_limits(const NodeFacts& facts);
Findings check_rivals(const NodeFacts& facts);

/// What the backends that offer diagnose have found. Each finding has its check's name already.
Findings backends_own_findings(const NodeFacts& facts);

}  // namespace polydra::core
