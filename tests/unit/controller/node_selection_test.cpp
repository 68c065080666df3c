#include "controller/objects/node.hpp"
#include "unit/catch.hpp"

namespace polydra::controller {
namespace {

NodeSelection requiring(const std::string& terms) {
  Json spec;
  spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
      ["nodeSelectorTerms"] = Json::parse(terms);
  return NodeSelection::parse(spec);
}

TEST_CASE("nodes are selected as the scheduler selects them") {
  Meta node;
  node.name = "n1";
  node.labels = {{"chips", "8"}, {"zone", "a"}};
  const auto holds = [&](const std::string& key, const std::string& operation,
                         const Json& values = Json::array()) {
    const Json term{
        {"matchExpressions", {{{"key", key}, {"operator", operation}, {"values", values}}}}};
    return requiring(Json::array({term}).dump()).selects(node);
  };
  CHECK(holds("zone", "In", {"a"}));
  CHECK_FALSE(holds("rack", "In", {""}));
  CHECK(holds("rack", "NotIn", {""}));
  CHECK_FALSE(holds("zone", "DoesNotExist"));
  CHECK(holds("chips", "Gt", {"7"}));
  CHECK_FALSE(holds("chips", "Lt", {"8"}));
  CHECK_FALSE(holds("zone", "Lt", {"8"}));
  CHECK_THROWS_WITH(holds("chips", "Gt", {"many"}),
                    Catch::Matchers::ContainsSubstring("whole number"));

  CHECK_FALSE(requiring("[{}]").selects(node));
  CHECK(
      requiring(
          R"([{}, {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}])")
          .selects(node));
  CHECK(NodeSelection::parse({{"nodeSelector", {{"zone", "a"}}}}).selects(node));
  CHECK_FALSE(NodeSelection::parse({{"nodeSelector", {{"zone", "b"}}}}).selects(node));
}

}  // namespace
}  // namespace polydra::controller
