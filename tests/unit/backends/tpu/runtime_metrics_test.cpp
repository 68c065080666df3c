#include "tpu/rules/runtime_metrics.hpp"

#include <cmath>

#include "unit/backends/tpu/fixtures.hpp"

namespace polydra::tpu::testing {
namespace {

using Values = std::vector<double>;

constexpr double gib = 1 << 30;
const auto& duty = runtime_metrics[0];
const auto& used = runtime_metrics[1];

std::vector<Sample> answer(std::vector<Sample> samples) { return samples; }

Values read(const RuntimeMetric& metric, const std::vector<Sample>& samples, const char* type,
            std::size_t chips) {
  const auto accelerator = find_accelerator(accelerator_of_type(type)).value();
  return values_by_chip(metric, samples, accelerator.traits(), chips);
}

TEST_CASE("tpu: libtpu's devices are matched to chips by the order of their ids") {
  CHECK(read(duty, answer({{13, 100}, {8, 25}, {12, 0}, {9, 50}}), "v6e", 4) ==
        Values{0.25, 0.5, 0, 1});
}

TEST_CASE("tpu: a chip's cores add up their memory and average their duty cycle") {
  const char* type = GENERATE("v3", "tpu7x", "tpu8x");
  CHECK(read(used, answer({{0, gib}, {1, 2 * gib}, {2, 0}, {3, gib}}), type, 2) ==
        Values{3 * gib, gib});
  CHECK(read(duty, answer({{0, 100}, {1, 50}}), type, 1) == Values{0.75});
  CHECK(read(duty, answer({{0, 100}, {1, 50}}), type, 2) == Values{1, 0.5});
}

TEST_CASE("tpu: an answer that cannot be true is refused") {
  const auto two = answer({{0, 1}, {1, 1}});
  CHECK_THROWS_WITH(read(duty, two, "v6e", 1), mentions("lists 2 devices"));
  CHECK_THROWS_WITH(read(duty, two, "v6e", 4), mentions("lists 2 devices"));
  CHECK_THROWS_WITH(read(used, two, "tpu7x", 2), mentions("lists 2 devices"));
  CHECK_THROWS_WITH(read(duty, answer({{5, 1}, {5, 1}}), "v6e", 2), mentions("twice"));
  CHECK_THROWS(read(used, answer({{0, 64 * gib}}), "v6e", 1));
  for (const double value : {-1.0, 100.5, std::nan(""), HUGE_VAL}) {
    CHECK_THROWS_WITH(read(duty, answer({{0, value}}), "v6e", 1), mentions("the value"));
  }
  CHECK_THROWS_WITH(read(duty, answer({{0, std::nullopt}}), "v6e", 1), mentions("no value"));
}

}  // namespace
}  // namespace polydra::tpu::testing
