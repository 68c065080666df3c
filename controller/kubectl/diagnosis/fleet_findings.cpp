#include "controller/kubectl/diagnosis/fleet_findings.hpp"

#include <fmt/core.h>

#include <set>
#include <span>

namespace polydra::controller::kubectl::diagnosis {
namespace {

using core::Finding;
using Groups = std::span<const FindingGroup>;

constexpr std::size_t most_nodes_named = 3;
constexpr std::size_t most_fixes_shown = 5;

bool is_part_of_name(std::string_view text, std::size_t index) {
  if (index >= text.size()) return false;
  const bool joins =
      text[index] == '.' && index + 1 < text.size() && core::is_alphanumeric(text[index + 1]);
  return core::is_alphanumeric(text[index]) || text[index] == '-' || joins;
}

void replace_node_name(std::string& text, const std::string& node) {
  constexpr std::string_view placeholder = "NODE";
  for (auto at = text.find(node); at != std::string::npos; at = text.find(node, at + 1)) {
    if ((at == 0 || !is_part_of_name(text, at - 1)) && !is_part_of_name(text, at + node.size()))
      text.replace(at, node.size(), placeholder);
  }
}

Finding for_any_node(Finding finding, const std::string& node) {
  replace_node_name(finding.summary, node);
  replace_node_name(finding.fix, node);
  for (auto& detail : finding.details) replace_node_name(detail, node);
  return finding;
}

std::set<std::string> nodes_of(Groups groups) {
  std::set<std::string> nodes;
  for (const auto& group : groups) nodes.insert(group.nodes.begin(), group.nodes.end());
  return nodes;
}

std::string nodes_text(const std::set<std::string>& nodes, std::size_t node_count) {
  if (nodes.size() == node_count && node_count > 1) return fmt::format("all {} nodes", node_count);
  const auto named = std::min(nodes.size(), most_nodes_named);
  const auto text = core::join({nodes.begin(), std::next(nodes.begin(), named)});
  return named == nodes.size() ? text : fmt::format("{} and {} more", text, nodes.size() - named);
}

/// The groups have the same check and outcome, and `fix` is theirs for any node.
Finding merge_groups(Groups groups, const std::string& fix, std::size_t node_count) {
  const auto& first = groups.front().finding;
  const auto nodes = nodes_of(groups);
  Finding merged{first.check, first.outcome, "", nodes.size() == 1 ? first.fix : fix};
  if (first.outcome == core::Outcome::ok && groups.size() > 1) {
    merged.summary = nodes_text(nodes, node_count) + ": passed, with results that -o json lists";
    return merged;
  }
  auto& lines = merged.details;
  for (const auto& group : groups) {
    const auto where = nodes_text(nodes_of({&group, 1}), node_count) + ": ";
    lines.push_back(where + group.finding.summary);
    for (const auto& detail : group.finding.details) lines.push_back(where + detail);
  }
  merged.summary = lines.front();
  lines.erase(lines.begin());
  return merged;
}

/// The groups have the same check and outcome.
void add_summaries(core::Findings& findings, Groups groups, std::size_t node_count) {
  std::vector<std::string> fixes;
  std::map<std::string, std::vector<FindingGroup>> by_fix;
  std::vector<FindingGroup> rest;
  for (const auto& group : groups) {
    const auto fix = for_any_node(group.finding, group.nodes[0]).fix;
    if (!by_fix.contains(fix) && fixes.size() == most_fixes_shown) {
      rest.push_back(group);
      continue;
    }
    if (!by_fix.contains(fix)) fixes.push_back(fix);
    by_fix[fix].push_back(group);
  }
  for (const auto& fix : fixes) findings.push_back(merge_groups(by_fix[fix], fix, node_count));
  if (rest.empty()) return;
  findings.push_back(
      {rest[0].finding.check, rest[0].finding.outcome,
       nodes_text(nodes_of(rest), node_count) + ": other findings, which --node or -o json shows"});
}

}  // namespace

std::vector<FindingGroup> group_findings(const FindingsByNode& by_node) {
  std::vector<FindingGroup> groups;
  std::map<std::string, std::size_t> positions;
  // A check may come later on one node than on another, which lacks the checks before it.
  std::map<std::string, std::size_t> latest_turn;
  for (const auto& [node, findings] : by_node) {
    std::set<std::string> checks;
    for (const auto& finding : findings) {
      checks.insert(finding.check);
      latest_turn[finding.check] = std::max(latest_turn[finding.check], checks.size());
      auto general = for_any_node(finding, node);
      const auto [position, is_new] =
          positions.try_emplace(core::to_text(core::finding_json(general)), groups.size());
      if (is_new) {
        groups.push_back({finding, {node}});
      } else if (auto& group = groups[position->second]; group.nodes.back() != node) {
        group.finding = std::move(general);
        group.nodes.push_back(node);
      }
    }
  }
  std::ranges::stable_sort(groups, [&](const FindingGroup& a, const FindingGroup& b) {
    const auto &one = a.finding, &other = b.finding;
    if (one.check != other.check)
      return std::tie(latest_turn[one.check], one.check) <
             std::tie(latest_turn[other.check], other.check);
    return std::pair(one.outcome, a.nodes.size()) > std::pair(other.outcome, b.nodes.size());
  });
  return groups;
}

core::Findings summarize_groups(const std::vector<FindingGroup>& groups, std::size_t node_count) {
  core::Findings findings;
  for (auto first = groups.begin(); first != groups.end();) {
    const auto last = std::find_if(first, groups.end(), [&](const FindingGroup& group) {
      return group.finding.check != first->finding.check ||
             group.finding.outcome != first->finding.outcome;
    });
    add_summaries(findings, {first, last}, node_count);
    first = last;
  }
  return findings;
}

}  // namespace polydra::controller::kubectl::diagnosis
