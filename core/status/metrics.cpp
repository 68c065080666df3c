#include "core/status/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace polydra::core {

std::string render_metrics(const std::vector<DeviceStatus>& devices) {
  prometheus::MetricFamily healthy{
      "polydra_device_healthy",
      "1 if the device is healthy; 0 if it is degraded, unhealthy or unknown.",
      prometheus::MetricType::Gauge};
  for (const auto& device : devices) {
    auto& metric = healthy.metric.emplace_back();
    metric.label = {{"backend", device.backend}, {"device", device.name}};
    metric.gauge.value = device.healthy ? 1 : 0;
  }
  return prometheus::TextSerializer().Serialize({healthy});
}

}  // namespace polydra::core
