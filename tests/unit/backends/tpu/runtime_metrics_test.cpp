#include "tpu/rules/runtime_metrics.hpp"

#include <bit>
#include <cmath>

#include "tpu/rules/grpc_wire.hpp"
#include "unit/backends/tpu/fixtures.hpp"

namespace polydra::tpu::testing {
namespace {

using namespace std::string_literals;
using Values = std::vector<double>;

constexpr double gib = 1 << 30;
const auto& duty = runtime_metrics[0];
const auto& used = runtime_metrics[1];

/// Device ids are below 128, and so take one byte.
std::string answer(const std::vector<std::pair<char, double>>& devices) {
  std::string metrics;
  for (const auto& [id, value] : devices) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    std::string gauge = "\x09";
    for (int shift = 0; shift < 64; shift += 8) gauge += static_cast<char>(bits >> shift);
    metrics += bytes_field(3, bytes_field(1, bytes_field(2, "\x18"s + id)) + bytes_field(3, gauge));
  }
  return bytes_field(1, metrics);
}

Values read(const RuntimeMetric& metric, const std::string& message, const char* type,
            std::size_t chips) {
  const auto accelerator = find_accelerator(accelerator_of_type(type)).value();
  return values_by_chip(metric, message, accelerator.traits(), chips);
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
  for (std::size_t length = 0; length < two.size(); ++length) {
    CHECK_THROWS(read(duty, two.substr(0, length), "v6e", 2));
  }
}

TEST_CASE("tpu: only one whole message of a call that succeeded is taken") {
  const auto* ok = "HTTP/2 200\r\n\r\ngrpc-status: 0\r\n";
  const auto body = "\0\0\0\0\2hi"s;
  CHECK(grpc_frame("hi") == body);
  CHECK(grpc_message(ok, body) == "hi");
  CHECK_THROWS_WITH(grpc_message("grpc-status: 12\r\n", body), mentions("12"));
  CHECK_THROWS_WITH(grpc_message("HTTP/2 200\r\n", body), mentions("not gRPC"));
  for (const auto& wrong : {""s, body + body, "\1\0\0\0\2hi"s, "\0\0\0\0\3hi"s}) {
    CHECK_THROWS(grpc_message(ok, wrong));
  }
}

}  // namespace
}  // namespace polydra::tpu::testing
