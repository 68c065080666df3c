#include "core/base/terminal.hpp"
#include "core/base/text.hpp"
#include "core/cli/output.hpp"

namespace polydra::core {
namespace {

Row row_of(const ClaimReport& claim) {
  const auto colour = !claim.problem.empty()      ? Colour::bad
                      : claim.state == "prepared" ? Colour::good
                                                  : Colour::warning;
  return {{claim.namespace_name},
          {claim.name},
          {claim.backend},
          {claim.state, colour},
          {join(claim.devices, ",")},
          {join(claim.pods, ",")},
          {claim.uid},
          {claim.problem}};
}

}  // namespace

int print_findings(const Findings& findings, Output output) {
  show(output == Output::json ? json_text(findings_json(findings)) : findings_text(findings));
  return count_of(Outcome::failed, findings) == 0 ? 0 : 1;
}

std::string claims_text(const std::vector<ClaimReport>& claims) {
  std::vector<Row> rows;
  rows.reserve(claims.size());
  for (const auto& claim : claims) rows.push_back(row_of(claim));
  return table({"NAMESPACE", "NAME", "BACKEND", "STATE", "DEVICES", "PODS", "UID", "PROBLEM"},
               rows);
}

}  // namespace polydra::core
