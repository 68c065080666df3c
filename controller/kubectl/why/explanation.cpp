#include "controller/kubectl/why/explanation.hpp"

#include "controller/kubectl/why/checks.hpp"
#include "core/base/terminal.hpp"

namespace polydra::controller::kubectl::why {
namespace {

Findings scheduling_gates(const Json& pod) {
  std::vector<std::string> names;
  for (const auto& gate : items_of(member(pod, "spec"), "schedulingGates"))
    names.push_back(text_of(gate, "name"));
  if (names.empty()) return {};
  return {
      {"scheduling-gate",
       fmt::format("The scheduler leaves the pod alone while it has the scheduling gate {}.",
                   some_of(names)),
       {},
       "Whoever set a gate removes it. A queue such as Kueue's does so when it admits the pod."}};
}

Findings why_unscheduled(const std::vector<ClaimView>& claims, const Demand& demand,
                         const Facts& facts) {
  auto findings = scheduling_gates(facts.pod);
  append(findings, unmade_claims(claims, demand, facts));
  auto missing = missing_objects(claims, demand, facts);
  append(missing, unserved_limits(demand, facts));
  // Without those objects, it cannot be told which devices the pod would get.
  if (!missing.empty()) {
    append(findings, std::move(missing));
    return findings;
  }
  auto placed = demand.empty() ? Findings{{"not-devices",
                                           "Devices are not the cause: the pod asks for none.",
                                           {},
                                           "See what the scheduler says."}}
                               : placement(demand, facts);
  const bool is_cause = placed[0].cause != "not-devices" && placed[0].cause != "unknown";
  if (!is_cause) placed[0] = doubted_for_quotas(std::move(placed[0]), demand, facts);
  if (is_cause || findings.empty()) append(findings, std::move(placed));
  return findings;
}

Findings why_ended(const Json& pod) {
  const auto& status = member(pod, "status");
  if (text_of(status, "reason") != "UnexpectedAdmissionError") return {};
  return {{"admission-failed",
           "The kubelet refused the pod, as it does when a device plugin cannot give it devices.",
           {"It says: " + citation(text_of(status, "message"))},
           "Correct what the message names, and create the pod again."}};
}

std::string scheduler_message(const Json& pod) {
  const auto& condition = condition_of(pod, "PodScheduled");
  return text_of(condition, "status") == "False" ? text_of(condition, "message") : "";
}

std::string unscheduled_text(const Json& pod, const Demand& demand) {
  const auto wants = demand_text(demand);
  const bool is_tried = !condition_of(pod, "PodScheduled").is_null();
  return fmt::format("has no node{}.{}",
                     is_tried ? ""
                              : fmt::format(", and {} has not tried to find one yet",
                                            text_of(member(pod, "spec"), "schedulerName")),
                     wants.empty() ? "" : " It asks for " + wants + ".");
}

void explain_pod(Explanation& result, const Facts& facts) {
  const auto meta = parse_meta(facts.pod);
  const auto claims = claims_of(facts.pod, facts);
  const auto demand = demand_of(facts.pod, facts);
  result.pod.name = meta.name;
  result.phase = text_of(member(facts.pod, "status"), "phase");
  result.node = facts.node_name();
  result.scheduler = scheduler_message(facts.pod);
  auto& findings = result.findings;
  auto state = fmt::format("is {} on {}.", result.phase, result.node);
  if (result.phase == "Succeeded" || result.phase == "Failed") {
    state = fmt::format("has ended, in the phase {}.", result.phase);
    append(findings, why_ended(facts.pod));
  } else if (meta.deleting) {
    state = "is being deleted.";
  } else if (result.node.empty()) {
    state = unscheduled_text(facts.pod, demand);
    append(findings, why_unscheduled(claims, demand, facts));
  } else {
    auto missing = result.phase == "Pending" ? missing_objects(claims, {}, facts) : Findings();
    append(findings, missing.empty() ? failed_start(claims, facts) : std::move(missing));
  }
  append(findings, faulty_devices(claims, facts));
  append(findings, dropped_fields(claims));
  append(findings, ignored_parameters(claims, facts));
  result.summary += fmt::format("The pod {} {}", meta.key(), state);
}

}  // namespace

Explanation explain(const Facts& facts) {
  Explanation result{{facts.name.namespace_name}};
  if (facts.workload.is_object()) {
    result.summary =
        fmt::format("The {} {} has {}.{}", text_of(facts.workload, "kind"), facts.name.key(),
                    counted(facts.active_pods, "active pod"), facts.pod.is_null() ? "" : " ");
  } else if (facts.pod.is_null()) {
    result.summary = fmt::format("There is no pod {}.", facts.name.key());
  }
  if (facts.workload.is_object() || facts.pod.is_null()) result.findings = unmade_pods(facts);
  if (facts.pod.is_object()) {
    explain_pod(result, facts);
  } else if (facts.workload.is_null() && result.findings.empty()) {
    throw Error("the namespace {} has no pod or workload named {}; name another namespace with -n",
                facts.name.namespace_name, quote(facts.name.name));
  }
  std::stable_partition(result.findings.begin(), result.findings.end(),
                        [](const Finding& one) { return one.blocks; });
  return result;
}

std::string explanation_text(const Explanation& explanation) {
  using core::Colour;
  constexpr std::size_t indent = 7;
  const auto paragraph = [&](std::string_view label, Colour colour, const std::string& text) {
    return core::painted(label, colour) + std::string(indent - label.size(), ' ') +
           core::wrapped(text, indent);
  };
  auto text = core::wrapped(explanation.summary, 0);
  for (const auto& finding : explanation.findings) {
    text += '\n' + (finding.blocks ? paragraph("Cause:", Colour::bad, finding.summary)
                                   : paragraph("Note:", Colour::warning, finding.summary));
    for (const auto& detail : finding.details)
      text += std::string(indent, ' ') + "- " + core::wrapped(detail, indent + 2);
    if (!finding.fix.empty()) text += paragraph("Fix:", Colour::good, finding.fix);
  }
  if (explanation.findings.empty()) text += "No problem with devices was found.\n";
  if (!explanation.scheduler.empty())
    text += '\n' + core::wrapped("The scheduler says: " + citation(explanation.scheduler), 0);
  return text;
}

std::string explanation_json(const Explanation& explanation) {
  auto findings = Json::array();
  for (const auto& finding : explanation.findings) {
    findings.push_back({{"cause", finding.cause},
                        {"blocks", finding.blocks},
                        {"summary", finding.summary},
                        {"details", finding.details},
                        {"fix", finding.fix}});
  }
  const Json json{{"namespace", explanation.pod.namespace_name},
                  {"pod", explanation.pod.name},
                  {"phase", explanation.phase},
                  {"node", explanation.node},
                  {"summary", explanation.summary},
                  {"scheduler", explanation.scheduler},
                  {"findings", findings}};
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace polydra::controller::kubectl::why
