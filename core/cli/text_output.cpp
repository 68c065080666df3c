#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/cli/output.hpp"
#include "core/cli/terminal.hpp"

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

std::string holders_text(const std::vector<Holder>& holders) {
  std::vector<std::string> names;
  for (const auto& holder : holders) {
    auto name = holder.pod.empty() ? "claim:" : std::string();
    if (!holder.namespace_name.empty()) name += holder.namespace_name + "/";
    name += (holder.pod.empty() ? holder.claim : holder.pod) + (holder.admin ? "(admin)" : "");
    if (!holder.via.empty()) name += "(via:" + holder.via + ")";
    if (holder.stranded) name += "(stranded)";
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return join(names, ",");
}

std::string rounded(std::optional<double> value, std::string_view unit) {
  return value ? fmt::format("{:.0f}{}", *value, unit) : "";
}

Row row_of(const DeviceReport& report) {
  const auto health = report.health.health;
  const auto colour = health == Health::healthy     ? Colour::good
                      : health == Health::unhealthy ? Colour::bad
                                                    : Colour::warning;
  auto reason = report.health.reason;
  for (const auto& [name, notice] : report.notices)
    reason += fmt::format("{}notice: {}", reason.empty() ? "" : "; ",
                          notice.reason.empty() ? name : notice.reason);
  if (report.excluded) reason = reason.empty() ? "excluded" : "excluded; " + reason;
  if (std::ranges::any_of(report.holders, &Holder::stranded)) {
    reason = fmt::format("stranded by a pod that cannot start: {}{}{}", stranded_fix,
                         reason.empty() ? "" : "; ", reason);
  }
  return {{report.backend},
          {report.device.name, report.excluded ? Colour::faint : Colour::none},
          {report.device.model},
          {to_string(health), colour},
          {holders_text(report.holders)},
          {report.numa_node ? std::to_string(*report.numa_node) : ""},
          {rounded(temperature_of(report.readings), "C")},
          {rounded(power_of(report.readings), "W")},
          {reason}};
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

template <class Report>
std::string table_of(const std::vector<std::string>& headings, const std::vector<Report>& reports) {
  std::vector<Row> rows;
  rows.reserve(reports.size());
  for (const auto& report : reports) rows.push_back(row_of(report));
  return table(headings, rows);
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

std::string devices_text(const std::vector<DeviceReport>& devices) {
  return table_of(
      {"BACKEND", "NAME", "MODEL", "HEALTH", "HOLDER", "NUMA", "TEMP", "POWER", "REASON"}, devices);
}

std::string claims_text(const std::vector<ClaimReport>& claims) {
  return table_of({"NAMESPACE", "NAME", "BACKEND", "STATE", "DEVICES", "PODS", "UID", "PROBLEM"},
                  claims);
}

}  // namespace polydra::core
