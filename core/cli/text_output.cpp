#include <fmt/core.h>

#include "core/base/terminal.hpp"
#include "core/base/text.hpp"
#include "core/cli/output.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_details_shown = 10;
constexpr std::size_t outcome_width = 9;

Colour colour_of(Outcome outcome) {
  if (outcome == Outcome::ok) return Colour::good;
  if (outcome == Outcome::skipped) return Colour::faint;
  return outcome == Outcome::warning ? Colour::warning : Colour::bad;
}

std::string explanation(const Finding& finding, std::size_t indent) {
  const std::string margin(indent, ' ');
  std::string text;
  const auto& details = finding.details;
  for (std::size_t i = 0; i < std::min(details.size(), max_details_shown); ++i) {
    text += margin + wrapped(details[i], indent);
  }
  if (details.size() > max_details_shown) {
    text += fmt::format("{}and {} more, which -o json lists\n", margin,
                        details.size() - max_details_shown);
  }
  for (const auto& [label, words] : {std::pair("Rule:", finding.rule), {"Fix: ", finding.fix}}) {
    if (words.empty()) continue;
    text +=
        fmt::format("{}{} {}", margin, painted(label, Colour::bold), wrapped(words, indent + 6));
  }
  return text;
}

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

std::string findings_text(const Findings& findings) {
  std::size_t indent = 0;
  for (const auto& finding : findings) {
    indent = std::max(indent, outcome_width + finding.check.size() + 2);
  }
  std::string text;
  for (const auto& finding : findings) {
    const std::string outcome = to_string(finding.outcome);
    text += fmt::format("{}{:{}}{:{}}{}{}", painted(outcome, colour_of(finding.outcome)), "",
                        outcome_width - outcome.size(), finding.check, indent - outcome_width,
                        wrapped(finding.summary, indent), explanation(finding, indent));
  }
  const auto warnings = count_of(Outcome::warning, findings);
  return text + fmt::format("\n{} ok, {} failed, {} warning{}, {} skipped\n",
                            count_of(Outcome::ok, findings), count_of(Outcome::failed, findings),
                            warnings, warnings == 1 ? "" : "s",
                            count_of(Outcome::skipped, findings));
}

}  // namespace

int print_findings(const Findings& findings, Output output) {
  show(output == Output::json ? findings_json(findings) : findings_text(findings));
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
