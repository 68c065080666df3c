#include "controller/cel/intent.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::cel {
namespace {

Json selecting(const std::string& expression) {
  Json holder;
  holder["selectors"][0]["cel"]["expression"] = expression;
  return holder;
}

TEST_CASE("selectors are for a driver by what they mean, not by how they are spelled") {
  const auto [expression, expected] = GENERATE(table<std::string, bool>({
      {R"(device.driver == "t.com")", true},
      {"'t.com'==device.driver // a note", true},
      {R"(device.driver in ["t.com"])", true},
      {R"(device.driver in ["g.com", "t.com"])", true},
      {R"(!(device.driver != "t.com"))", true},
      {R"(device.driver.startsWith("t."))", true},
      {R"(["t.com"].exists(d, d == device.driver))", true},
      {R"(cel.bind(d, device.driver, d == "t.com"))", true},
      {R"(device.attributes["t.com"].generation == "v6")", true},
      {R"(device.driver == "t.com" && device.attributes["k8s.io"].root == "a")", true},
      {R"(device.driver == "t.com" && newFunction(device, {"a": 1.5}))", true},
      {R"(!(device.driver == "t.com"))", false},
      {R"(device.driver != "t.com")", false},
      {R"(!(device.driver in ["t.com"]))", false},
      {R"(device.driver == "t.com.example")", false},
      {R"(device.driver == "g.com" // not "t.com")", false},
      {R"(device.driver == "g.com" && device.attributes["g.com"].like == "t.com")", false},
      {R"(device.attributes["g.com"].generation == "v6")", false},
      {R"(device.driver == "t.com" && false)", false},
      {"true", false},
      {"", false},
      {std::string(5000, '('), false},
  }));
  CAPTURE(expression);
  CHECK(DriverMatcher("t.com", "").matches(selecting(expression), nullptr) == expected);
}

TEST_CASE("a request is for a driver by its class's name, resource or selectors, or by its own") {
  const auto asks = [](const Json& request, const Json& device_class) {
    return DriverMatcher("t.com", "t.com/chip").matches(request, device_class);
  };
  const Json other{{"deviceClassName", "other"}};
  CHECK(asks({{"deviceClassName", "t.com"}}, nullptr));
  CHECK(asks(other, {{"extendedResourceName", "t.com/chip"}}));
  CHECK(asks(other, selecting("device.driver == 't.com'")));
  CHECK(asks(selecting("device.driver == 't.com'"), selecting("true")));
  CHECK_FALSE(asks(other, nullptr));
  CHECK_FALSE(asks(selecting("device.driver != 't.com'"),
                   selecting("device.driver in ['t.com', 'g.com']")));
}

TEST_CASE("all of a pod's selectors share one budget") {
  std::string loops = "true";
  for (int level = 0; level < 4; ++level) loops = "[0,1,2,3,4,5,6,7,8,9].all(x, " + loops + ")";
  DriverMatcher matcher("t.com", "");
  const auto ask = [&](int requests) {
    for (int i = 0; i < requests; ++i)
      matcher.matches({{"name", std::to_string(i)}}, selecting(loops));
  };
  CHECK_NOTHROW(ask(1));
  CHECK_THROWS_WITH(ask(100), Catch::Matchers::ContainsSubstring("cost too much"));
}

TEST_CASE("a value that is ruled out is not asked for") {
  CHECK(asks_for_value({"device.attributes['t.com'].gen in ['v6', 'v7x']"}, "v7"));
  CHECK_FALSE(asks_for_value({"device.attributes['t.com'].gen != 'v7x'"}, "v7"));
  CHECK_FALSE(asks_for_value({"!(device.attributes['t.com'].gen == 'v7x')"}, "v7"));
}

}  // namespace
}  // namespace polydra::controller::cel
