// The samples that a tenant's workload gives when it is asked for libtpu's metrics.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "tpu/rules/runtime_metrics.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace polydra::tpu;
  std::vector<Sample> samples;
  for (double value = 0; size > sizeof value; data += 1 + sizeof value, size -= 1 + sizeof value) {
    std::memcpy(&value, data + 1, sizeof value);
    samples.push_back({*data, value});
  }
  for (const auto& metric : runtime_metrics) {
    try {
      const double most = metric.kind == RuntimeMetric::Kind::memory ? 1e12 : 1;
      for (const double value : values_by_chip(metric, samples, families().back(), 1)) {
        const bool is_possible = value >= 0 && value <= most;
        if (!is_possible) std::abort();
      }
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return 0;
}
