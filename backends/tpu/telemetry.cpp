#include "tpu/telemetry.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <map>
#include <polydra/common/hwmon.hpp>
#include <set>

#include "common/module.hpp"
#include "tpu/connecting.hpp"

namespace polydra::tpu {
namespace {

using Clock = std::chrono::steady_clock;

// This is below the shortest deadline of a call, so that no tenant gets the backend killed.
constexpr std::chrono::milliseconds timeout{700};
constexpr std::size_t most_pods_per_chip = 4;

/// The ids of each workload's chips in index order, by the workload's address.
using Workloads = std::map<std::string, std::vector<std::string>>;
/// The values that were obtained for each chip that was asked about, by chip id.
using Findings = std::map<std::string, std::map<const RuntimeMetric*, double>>;

bool is_ip_address(const std::string& text) {
  in6_addr parsed{};
  return ::inet_pton(AF_INET, text.c_str(), &parsed) == 1 ||
         ::inet_pton(AF_INET6, text.c_str(), &parsed) == 1;
}

/// The addresses of the pods that hold a chip. Any pod that shares the claim may be the chip's
/// user.
std::set<std::string> addresses_of(const std::string& chip_id, const std::vector<Usage>& usages) {
  std::set<std::string> addresses;
  for (const auto& usage : usages) {
    if (usage.hardware_id != chip_id || !is_ip_address(usage.address)) continue;
    if (addresses.size() < most_pods_per_chip) addresses.insert(usage.address);
  }
  return addresses;
}

/// A workload is an address, since a pod with several claims still has only one port.
Workloads workloads_of(const Machine& machine, const std::vector<Usage>& usages) {
  Workloads workloads;
  for (const auto& slot : machine.slots) {
    for (const auto& address : addresses_of(slot.record.id, usages)) {
      workloads[address].push_back(slot.record.id);
    }
  }
  return workloads;
}

/// Without Kubernetes there are no holders, and a workload on the host's network has every chip.
std::vector<Usage> local_usages(const Machine& machine) {
  std::vector<Usage> usages;
  usages.reserve(machine.slots.size());
  for (const auto& slot : machine.slots) usages.push_back({slot.record.id, "", "127.0.0.1"});
  return usages;
}

void report(const Findings& findings, ReadingSink out) {
  for (const auto& [chip_id, values] : findings) {
    const common::Meter meter(out, chip_id);
    meter.gauge("runtime_up", "", !values.empty());
    for (const auto& [metric, value] : values) meter.gauge(metric->reading, metric->unit, value);
  }
}

}  // namespace

void Telemetry::measure(const Machine& machine, const std::vector<Usage>& usages, ReadingSink out) {
  if (settings_.runtime_metrics == false) return;
  const bool asks_host = usages.empty() && settings_.runtime_metrics == true;
  const auto workloads = workloads_of(machine, asks_host ? local_usages(machine) : usages);
  if (workloads.empty()) return;
  Findings findings;
  std::vector<MetricQuery> queries;
  for (const auto& [address, chip_ids] : workloads) {
    for (const auto& id : chip_ids) findings.try_emplace(id);
    for (const auto& metric : runtime_metrics) queries.push_back({address, &metric});
  }
  send(queries);
  for (const auto& [address, metric, samples, failure] : queries) {
    const auto& chip_ids = workloads.at(address);
    try {
      if (!failure.empty()) throw std::runtime_error(failure);
      const auto values =
          values_by_chip(*metric, samples, machine.slice.accelerator.traits(), chip_ids.size());
      for (std::size_t i = 0; i < values.size(); ++i)
        findings[chip_ids[i]].emplace(metric, values[i]);
    } catch (const std::runtime_error& error) {
      // Most workloads serve nothing, and a tenant must not be able to fill the log.
      host_.debug(
          fmt::format("the workload at {} gives no {}: {}", address, metric->name, error.what()));
    }
  }
  report(findings, out);
}

void Telemetry::send(std::vector<MetricQuery>& queries) {
  const auto deadline = Clock::now() + timeout;
  const auto port = std::to_string(settings_.metrics_port);
  std::set<std::string> addresses;
  for (const auto& query : queries) addresses.insert(query.address);
  // gRPC takes several megabytes and threads for good, and by default no DRA workload listens.
  if (module_ == nullptr && !any_listens(addresses, port, deadline)) {
    for (auto& query : queries) query.failure = "nothing listens at port " + port;
    return;
  }
  if (module_ == nullptr) {
    module_ = static_cast<const MetricsModule*>(common::load_module(host_, "tpu", "metrics"));
  }
  module_.load()->query(queries, port,
                        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()));
}

}  // namespace polydra::tpu
