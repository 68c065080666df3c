#pragma once

#include <string>
#include <vector>

namespace polydra::core {

struct DeviceStatus {
  std::string backend;
  std::string name;
  bool healthy = false;
};

/// In Prometheus' text format.
std::string render_metrics(const std::vector<DeviceStatus>& devices);

}  // namespace polydra::core
