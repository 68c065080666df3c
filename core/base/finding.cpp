#include "core/base/finding.hpp"

#include "core/base/error.hpp"
#include "core/base/terminal.hpp"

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

Outcome outcome_named(const std::string& name) {
  for (const auto outcome : {Outcome::ok, Outcome::skipped, Outcome::failed}) {
    if (name == to_string(outcome)) return outcome;
  }
  return Outcome::warning;
}

}  // namespace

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

Json finding_json(const Finding& finding) {
  return {{"check", finding.check},     {"status", to_string(finding.outcome)},
          {"summary", finding.summary}, {"details", finding.details},
          {"rule", finding.rule},       {"fix", finding.fix}};
}

Json findings_json(const Findings& findings) {
  auto list = Json::array();
  for (const auto& finding : findings) list.push_back(finding_json(finding));
  return {{"ok", count_of(Outcome::failed, findings) == 0}, {"findings", list}};
}

Findings parse_findings(const Json& json) {
  Findings findings;
  for (const auto& item : items_of(json, "findings")) {
    findings.push_back({printable(text_of(item, "check"), 80),
                        outcome_named(text_of(item, "status")), text_of(item, "summary"),
                        text_of(item, "fix"), texts_of(item, "details"), text_of(item, "rule")});
  }
  if (findings.empty()) throw Error("the output of doctor has no findings");
  return findings;
}

}  // namespace polydra::core
