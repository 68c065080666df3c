// What a Kubernetes 1.34 server will not store, and so the other suites cannot show.
#include "controller/eviction/verdict.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::eviction {
namespace {

/// "true", "false" or the error.
std::string outcome_of(const std::string& expression) {
  const PublishedDevice device{"chip", {{"index", {DeviceAttribute::Type::integer, "3"}}}};
  try {
    return cel::Selector(expression).matches("d", device) ? "true" : "false";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST_CASE("CEL's operators, macros and Kubernetes' types") {
  for (
      const auto* expression : {
          "1 + 2 * 3 == 7 && -7 / 2 == -3 && -7 % 2 == -1 && 0x10 == 16 && 5 - 2 - 1 == 2",
          "true || false && false // and binds tighter",
          "(false ? 1 : true ? 2 : 3) == 2 && !!true && 'a' < 'b' && 2 >= 2 && 2 <= 2",
          "!(1 / 0 == 0 && false) && [0, 1].exists(n, 1 / n == 1)",
          R"('a\'\n' == "a'" + '''\n''' && size(r'\n') == 2 && 'é'.size() == 1)",
          "'abc'.endsWith('bc') && 'abc'.contains('b') && 'a'.upperAscii() == 'A'",
          "int('12') == 12 && string(12) == '12' && [1] + [2,] == [1, 2] && [4, 5][1] == 5",
          "[1, 2].exists_one(n, n > 1) && ![1, 2].exists_one(n, n > 0) && [].all(n, false)",
          "device.attributes.d.all(key, key == 'index') && device.attributes.d.?index.value() == 3",
          "!device.attributes[?'d'].none.hasValue() && has(device.attributes.d.index)",
          "cel.bind(inner, 1, cel.bind(inner, inner + 1, inner == 2) && inner == 1)",
          "quantity('1e3') == quantity('1k') && quantity('.5') == quantity('500m')",
          "quantity('1Ki').add(1).sub(quantity('+25')).asInteger() == 1000",
          "quantity('-1n').isLessThan(quantity('0')) && quantity('1E') == quantity('1e+18')",
          "semver('1.0.0-2').isLessThan(semver('1.0.0-a')) && semver('1.2.3+a') == semver('1.2.3')",
          "semver('1.0.0').isGreaterThan(semver('1.0.0-z')) && semver('1.2.3').minor() == 2",
      }) {
    INFO(expression);
    CHECK(outcome_of(expression) == "true");
  }
  CHECK(outcome_of(repeated("false || ", 1000) + "false") == "false");
}

TEST_CASE("CEL that fails, is unknown or is excessive gives an error and no answer") {
  const std::string ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
  const TextMap errors{
      {"", "unknown syntax at the end"},
      {"1.5 > 1", "not an int"},
      {"1u == 1u", "not an int"},
      {"{'a': 1}.a == 1", "unknown syntax before \"{'a'"},
      {"true || 'a'.trim() == 'a'", "unknown function \".trim\""},
      {"node.name == 'a'", "unknown name \"node\""},
      {R"('\x41' == 'A')", "unknown escape"},
      {"'a", "open string"},
      {"has(device)", "needs a field"},
      {"device.driver", "expected a bool, not a string"},
      {"[1][-1] == 1", "no such index"},
      {"9223372036854775807 + 1 > 0", "overflows"},
      {"quantity('8Ei') == quantity('1')", "out of range"},
      {"quantity('1e-10') == quantity('0')", "not an exact quantity"},
      {"semver('1.02.3').major() == 1", "not a semantic version"},
      {"'a'.matches('(')", "bad pattern"},
      {repeated("(", 5000), "nesting"},
      {repeated("!", 5000) + "true", "nesting"},
      {repeated("1 + ", 2000) + "1 > 0", "nesting"},
      {repeated(" ", 20'000) + "true", "longer than"},
      {repeated(ten + ".all(n, ", 9) + "true" + repeated(")", 9) + " || true", "too many steps"},
      {"cel.bind(s, 'ab', " + repeated("cel.bind(s, s + s, ", 50) + "true" + repeated(")", 51),
       "too many steps"},
      {"cel.bind(l, [1], " + repeated("cel.bind(l, [l, l], ", 50) + "l == l" + repeated(")", 51),
       "too many steps"},
  };
  for (const auto& [expression, error] : errors) {
    const auto outcome = outcome_of(expression);
    INFO(outcome);
    CHECK(outcome.find(error) != std::string::npos);
  }
}

TEST_CASE("effects and selector fields of later releases evict no one") {
  const auto rule = [](const std::string& effect, const Json& selector) {
    return TaintRule::parse(
        {{"spec", {{"deviceSelector", selector}, {"taint", {{"effect", effect}}}}}});
  };
  CHECK_FALSE(rule("None", Json::object()));
  CHECK_FALSE(rule("NoExecuteSoon", Json::object()));

  const AllocatedDevice device{"request", "d", "pool", "chip"};
  const DeviceSlice slice{"d", "pool", 1, "", {{"chip", {}, {}, {{"key", "", "NoExecuteSoon"}}}}};
  Taints taints({{"slice", std::make_shared<DeviceSlice>(slice)}},
                {{"rule", std::make_shared<TaintRule>(*rule("NoExecute", {{"rack", "r1"}}))}}, {});
  CHECK(taints.on(device).empty());
  CHECK(taints.rule_errors().at("rule").ends_with("the unknown field \"rack\""));
}

TEST_CASE("a taint without a time evicts at once, but starts no countdown") {
  const DeviceTaint taint{"key", "", "NoExecute"};
  CHECK(eviction_time(taint, {}) == 0);
  CHECK_FALSE(eviction_time(taint, {{.seconds = 5}}));
}

TEST_CASE("tolerations that were not copied are those of the chosen subrequest") {
  const auto claim = AllocatedClaim::parse(Json::parse(R"({
    "spec": {"devices": {"requests": [{"name": "r", "firstAvailable": [
      {"name": "a", "tolerations": [{"key": "a"}]}, {"name": "b", "tolerations": [{"key": "b"}]}]}]}},
    "status": {"allocation": {"devices": {"results": [{"request": "r/b"}]}}}})"));
  CHECK(claim->devices.at(0).tolerations.at(0).key == "b");
}

}  // namespace
}  // namespace polydra::controller::eviction
