// Checks what keeps devices out of service: their health, cordons, exclusion and DeviceTaintRules.
#include "core/base/text.hpp"
#include "core/cli/doctor/checks.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

/// Returns text such as "; pod team/a has it through chip-0-part-1", once for each pod.
std::string pods_on(const DeviceReport& report) {
  std::set<std::string> clauses;
  for (const auto& holder : report.holders) {
    if (holder.pod.empty()) continue;
    clauses.insert(fmt::format("; pod {}/{} has it{}", holder.namespace_name, holder.pod,
                               holder.via.empty() ? "" : " through " + holder.via));
  }
  return join({clauses.begin(), clauses.end()}, "");
}

/// Such a partition is left out, since the entry of its chip names its pods.
bool inherits_health(const DeviceReport& one, const std::vector<DeviceReport>& devices) {
  return !one.chips.empty() && std::ranges::any_of(devices, [&](const DeviceReport& chip) {
    return chip.health.health >= one.health.health && chip.backend == one.backend &&
           std::ranges::count(one.chips, chip.device.name) > 0;
  });
}

std::string way_to_repair(const NodeFacts& facts) {
  const auto& node = facts.config.node_name;
  if (facts.config.mode == Mode::standalone) {
    return "Run 'polydra devices cordon NAME' and stop the device's containers. Then run 'polydra "
           "devices reset NAME' or replace it, and uncordon it.";
  }
  return fmt::format(
      "Move the device's pods with 'kubectl polydra drain {0} NAME'. Then run 'kubectl polydra "
      "reset {0} NAME' or replace it, and uncordon it.",
      node);
}

void add_health_findings(Findings& findings, const NodeFacts& facts) {
  const auto& devices = facts.node.report.devices;
  std::vector<std::string> vanished, unhealthy, degraded_or_unknown, set_aside;
  for (const auto& one : devices) {
    if (one.health.health == Health::healthy || inherits_health(one, devices)) continue;
    const auto pods = pods_on(one);
    const auto text = fmt::format("{} of {} is {}{}: {}{}", one.device.name, one.backend,
                                  one.excluded ? "excluded and " : "", to_string(one.health.health),
                                  one.health.reason, pods);
    ((one.excluded || one.cordon) && pods.empty() ? set_aside
     : !one.present                               ? vanished
     : one.health.health == Health::unhealthy     ? unhealthy
                                                  : degraded_or_unknown)
        .push_back(text);
  }
  add_all(findings, Outcome::failed, vanished,
          "See dmesg for why the device vanished. If it was removed permanently, run 'polydra "
          "devices forget NAME'.");
  add_all(findings, Outcome::failed, unhealthy, way_to_repair(facts));
  add_all(findings, Outcome::warning, degraded_or_unknown,
          "The device gets no new pods until the cause is gone, and is then offered again "
          "automatically.");
  add_all(findings, Outcome::warning, set_aside,
          "The device is out of service, and no pod has it. Run 'polydra devices reset NAME', or "
          "replace it.");
}

bool selects(const TaintRuleInfo& rule, const DeviceReport& one, const std::string& pool) {
  return (rule.driver.empty() || rule.driver == one.driver) &&
         (rule.pool.empty() || rule.pool == pool) &&
         (rule.device.empty() || stands_for(rule.device, one.device.name));
}

std::optional<std::string> rule_text(const TaintRuleInfo& rule, const NodeFacts& facts) {
  const auto& devices = facts.node.report.devices;
  std::vector<std::string> names;
  for (const auto& one : devices) {
    if (selects(rule, one, facts.config.node_name)) names.push_back(one.device.name);
  }
  if (names.empty()) return std::nullopt;
  const bool misses_parts = names.size() == 1 && std::ranges::any_of(devices, [&](const auto& one) {
                              return std::ranges::count(one.chips, names[0]) > 0;
                            });
  return fmt::format("the DeviceTaintRule {} puts {} on {}{}{}", rule.name, rule.taint,
                     rule.has_selectors ? "whichever its selectors match of " : "",
                     printable(join(names), 200),
                     misses_parts ? ", but not on the partitions or trays that overlap it" : "");
}

}  // namespace

Findings check_devices(const NodeFacts& facts) {
  const auto& devices = facts.node.report.devices;
  Findings findings;
  add_health_findings(findings, facts);
  std::vector<std::string> cordoned;
  std::vector<std::string> excluded_chips;
  std::size_t offered = 0;
  for (const auto& one : devices) {
    offered += one.excluded ? 0 : 1;
    if (one.excluded && !one.device.secondary) excluded_chips.push_back(one.device.name);
    const auto was_named = [&](const DeviceReport& other) {
      return other.backend == one.backend && other.device.name == one.cordon->device;
    };
    if (one.cordon &&
        (was_named(one) || (!one.device.secondary && std::ranges::none_of(devices, was_named)))) {
      cordoned.push_back(fmt::format("{} of {} is {}{}", one.device.name, one.backend,
                                     cordon_text(one.device.name, *one.cordon), pods_on(one)));
    }
  }
  add_all(findings, Outcome::warning, cordoned,
          "The device gets no new pods. To return it to service, run 'polydra devices uncordon "
          "NAME'.");
  if (offered == 0) {
    findings.push_back(warning(
        devices.empty() ? "no backend finds a device" : "every device is excluded",
        "If this node has accelerators, see the backends and pci checks, host_root, and the "
        "backends' exclude settings."));
  }
  return or_else(
      findings, ok(fmt::format(
                    "all {} are healthy{}", offered,
                    excluded_chips.empty() ? "" : ", as is the excluded " + join(excluded_chips))));
}

Findings check_taint_rules(const NodeFacts& facts) {
  if (facts.config.mode != Mode::dra) return {skipped("only DRA mode has device taints")};
  const auto& rules = facts.cluster.taint_rules;
  if (!rules) {
    return {not_checked(
        "these credentials cannot list DeviceTaintRules; 'kubectl polydra devices' shows them")};
  }
  std::vector<std::string> texts;
  for (const auto& rule : *rules) {
    if (auto text = rule_text(rule, facts)) texts.push_back(std::move(*text));
  }
  Findings findings;
  add_all(findings, Outcome::warning, texts,
          "Delete a rule that is no longer wanted. To take a chip out of service with all that "
          "overlaps it, use 'kubectl polydra drain' instead.");
  return or_else(findings, ok("no DeviceTaintRule selects a device of this node"));
}

}  // namespace polydra::core
