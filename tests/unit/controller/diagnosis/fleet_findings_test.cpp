#include "controller/kubectl/diagnosis/fleet_findings.hpp"

#include "controller/kubectl/session.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::kubectl::diagnosis {
namespace {

using core::Outcome;

TEST_CASE("the findings of 2,000 nodes fit on a screen, and a lone fault keeps its node") {
  FindingsByNode by_node;
  for (int i = 0; i < 2000; ++i) {
    const auto node = fmt::format("n{}", i);
    auto& findings = by_node[node];
    findings.push_back({"config", Outcome::ok, "node " + node + ", not " + "n1.example"});
    if (i == 17) findings.push_back({"devices", Outcome::failed, "tt-1 has hung", "Drain n17."});
    if (i % 2 == 0)
      findings.push_back(
          {"devices", Outcome::warning, fmt::format("pod p{} has it", i), "Drain " + node + "."});
    findings.push_back(
        {"backend", Outcome::warning, "old firmware", fmt::format("Flash board {}.", i)});
    findings.push_back({"claims", Outcome::ok, fmt::format("{} on this node", i % 9)});
  }
  const auto groups = group_findings(by_node);
  CHECK(groups[0].finding.summary == "node NODE, not n1.example");
  CHECK(groups[0].nodes.size() == 2000);

  const auto summary = summarize_groups(groups, by_node.size());
  REQUIRE(summary.size() == 10);
  CHECK(summary[0].summary == "all 2000 nodes: node NODE, not n1.example");
  CHECK(summary[1] ==
        core::Finding{"devices", Outcome::failed, "n17: tt-1 has hung", "Drain n17."});
  CHECK(summary[2].summary == "n0: pod p0 has it");
  CHECK(summary[2].details.size() == 999);
  CHECK(summary[2].fix == "Drain NODE.");
  CHECK(summary[8].summary ==
        "n1001, n1002, n1003 and 1992 more: other findings, which --node or -o json shows");
  CHECK(summary[9].summary == "all 2000 nodes: passed, with results that -o json lists");
  CHECK(std::ranges::count(core::findings_text(summary), '\n') < 40);
}

TEST_CASE("a timeout is read as kubectl reads it") {
  CHECK(parse_timeout("--timeout", "0") == 0s);
  CHECK(parse_timeout("--timeout", "30") == 30s);
  CHECK(parse_timeout("--timeout", "1m30s") == 90s);
  CHECK(parse_timeout("--timeout", "1.5s250ms") == 1750ms);
  for (const char* wrong : {"", "s", "-1", "1.5", "3d", "1m30", "soon"})
    CHECK_THROWS_AS(parse_timeout("--timeout", wrong), core::UsageError);
}

}  // namespace
}  // namespace polydra::controller::kubectl::diagnosis
