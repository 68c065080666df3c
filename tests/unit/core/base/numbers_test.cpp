#include "core/base/error.hpp"
#include "core/base/quantity.hpp"
#include "core/base/semver.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

TEST_CASE("a quantity is a whole number by its value, however it is written") {
  CHECK(parse_quantity("1.5Gi") == std::int64_t{3} << 29);
  CHECK(parse_quantity("2000m") == 2);
  CHECK(parse_quantity("-1e+3") == -1000);
  CHECK_FALSE(parse_quantity("500m"));
  CHECK((Quantity::parse("500m").nanos * 2 == Quantity::one));
  CHECK_THROWS_AS(Quantity::parse("0.1n"), Error);
}

TEST_CASE("semantic versions are ordered as their specification lists them") {
  const std::vector<std::string> ascending{"1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-alpha.beta",
                                           "1.0.0-beta",  "1.0.0-beta.2",  "1.0.0-beta.11",
                                           "1.0.0-rc-1",  "1.0.0",         "1.2.0",
                                           "1.10.0"};
  for (std::size_t i = 1; i < ascending.size(); ++i) {
    CAPTURE(ascending[i]);
    CHECK(Semver::parse(ascending[i - 1]).compare(Semver::parse(ascending[i])) == -1);
    CHECK(Semver::parse(ascending[i]).compare(Semver::parse(ascending[i - 1])) == 1);
  }
  CHECK(Semver::parse("1.0.0+01").compare(Semver::parse("1.0.0+a-b")) == 0);
}

TEST_CASE("a version that to_semver would repair is not a semantic version") {
  for (const auto* text : {"1.2", "1.2.3.4", "v1.2.3", "01.2.3", "1.2.3-01", " 1.2.3", "1.2.3-",
                           "1.2.3+", "1.2.3-a..b", "99999999999999999999.0.0", ""}) {
    CAPTURE(text);
    CHECK_THROWS_AS(Semver::parse(text), Error);
  }
}

}  // namespace
}  // namespace polydra::core
