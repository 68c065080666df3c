// What a tenant's workload answers when it is asked for libtpu's metrics.
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "tpu/rules/grpc_wire.hpp"
#include "tpu/rules/runtime_metrics.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace polydra::tpu;
  const std::string text(data, data + size);
  if (grpc_message("grpc-status: 0", grpc_frame(text)) != text) std::abort();
  for (const auto& metric : runtime_metrics) {
    try {
      const double most = metric.kind == RuntimeMetric::Kind::memory ? 1e12 : 1;
      // Bare, it would take a fuzzer long to get past the outer message.
      for (const double value :
           values_by_chip(metric, bytes_field(1, text), families().back(), 1)) {
        const bool is_possible = value >= 0 && value <= most;
        if (!is_possible) std::abort();
      }
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return 0;
}
