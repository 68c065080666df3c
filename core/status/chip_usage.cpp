#include "core/status/chip_usage.hpp"

namespace polydra::core {
namespace {

double part_of(std::int64_t amount, std::int64_t whole) {
  return whole <= 0 ? 0 : std::min(1.0, static_cast<double>(amount) / static_cast<double>(whole));
}

double part_of_chip(const Device& secondary, const Device& chip) {
  double sum = 0;
  for (const auto& [counter, whole] : chip.consumes) {
    const auto used = secondary.consumes.find(counter);
    if (used != secondary.consumes.end()) sum += part_of(used->second, whole);
  }
  return sum / static_cast<double>(chip.consumes.size());
}

double part_of_device(const Holder& holder, const Device& device) {
  double largest = 0;
  for (const auto& [name, amount] : holder.share) {
    const auto whole = device.capacities.find(name);
    if (whole != device.capacities.end())
      largest = std::max(largest, part_of(amount, whole->second));
  }
  return holder.share.empty() ? 1 : largest;
}

/// By namespace and pod.
std::map<std::pair<std::string, std::string>, double> pods_parts(const DeviceReport& report) {
  // By namespace and claim, or by pod for a device plugin, and then by pod.
  std::map<std::array<std::string, 3>, std::map<std::string, double>> claims;
  for (const auto& holder : report.holders) {
    if (holder.admin || !holder.via.empty()) continue;
    claims[{holder.namespace_name, holder.claim, holder.claim.empty() ? holder.pod : ""}]
          [holder.pod] = part_of_device(holder, report.device);
  }
  std::map<std::pair<std::string, std::string>, double> parts;
  for (const auto& [claim, pods] : claims) {
    for (const auto& [pod, part] : pods)
      parts[{claim[0], pod}] += part / static_cast<double>(pods.size());
  }
  return parts;
}

}  // namespace

std::map<ChipHolding, double> chip_usage(const std::vector<DeviceReport>& devices) {
  std::map<std::pair<std::string, std::string>, const Device*> by_name;
  for (const auto& report : devices) by_name[{report.backend, report.device.name}] = &report.device;
  std::map<ChipHolding, double> usage;
  for (const auto& report : devices) {
    for (const auto& [pod, part] : pods_parts(report)) {
      if (!report.device.secondary)
        usage[{report.backend, report.device.name, pod.first, pod.second}] += part;
      for (const auto& chip : report.chips) {
        usage[{report.backend, chip, pod.first, pod.second}] +=
            part * part_of_chip(report.device, *by_name.at({report.backend, chip}));
      }
    }
  }
  return usage;
}

}  // namespace polydra::core
