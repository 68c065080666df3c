#include "tpu/telemetry.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <map>
#include <set>

#include "common/sensors.hpp"
#include "tpu/grpc_calls.hpp"
#include "tpu/rules/runtime_metrics.hpp"

namespace polydra::tpu {
namespace {

// Below the shortest deadline that a call can be given, so that no tenant gets the backend killed.
constexpr std::chrono::milliseconds timeout{700};
constexpr std::size_t most_pods_per_chip = 4;

/// By address, the ids of its chips from the lowest index up.
using Workloads = std::map<std::string, std::vector<std::string>>;
/// By the id of each chip that was asked about.
using Findings = std::map<std::string, std::map<const RuntimeMetric*, double>>;

bool is_ip_address(const std::string& text) {
  in6_addr parsed{};
  return ::inet_pton(AF_INET, text.c_str(), &parsed) == 1 ||
         ::inet_pton(AF_INET6, text.c_str(), &parsed) == 1;
}

/// Of the pods that hold a chip. Of several that share a claim, any may be the one that uses it.
std::set<std::string> addresses_of(const std::string& chip_id, const std::vector<Usage>& usages) {
  std::set<std::string> addresses;
  for (const auto& usage : usages) {
    if (usage.hardware_id != chip_id || !is_ip_address(usage.address)) continue;
    if (addresses.size() < most_pods_per_chip) addresses.insert(usage.address);
  }
  return addresses;
}

/// One for each address, since a pod with several claims still has only one port.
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

/// Throws std::runtime_error if there is no answer, or none to be believed.
void take(const RuntimeMetric& metric, const GrpcAnswer& answer, const Family& family,
          const std::vector<std::string>& chip_ids, Findings& findings) {
  if (!answer.failure.empty()) throw std::runtime_error(answer.failure);
  const auto values = values_by_chip(metric, answer.message, family, chip_ids.size());
  for (std::size_t i = 0; i < chip_ids.size(); ++i)
    findings[chip_ids[i]].emplace(&metric, values[i]);
}

void report(const Findings& findings, ReadingSink out) {
  for (const auto& [chip_id, values] : findings) {
    const common::Meter meter(out, chip_id);
    meter.gauge("runtime_up", "", !values.empty());
    for (const auto& [metric, value] : values) meter.gauge(metric->reading, metric->unit, value);
  }
}

}  // namespace

void measure(const Machine& machine, const std::vector<Usage>& usages, const Settings& settings,
             const Host& host, ReadingSink out) {
  if (settings.runtime_metrics == false) return;
  const bool asks_host = usages.empty() && settings.runtime_metrics == true;
  const auto workloads = workloads_of(machine, asks_host ? local_usages(machine) : usages);
  std::vector<GrpcCall> calls;
  for (const auto& workload : workloads) {
    for (const auto& metric : runtime_metrics) {
      calls.push_back({workload.first, request_for(metric)});
    }
  }
  const auto answers =
      call_all(calls, std::to_string(settings.metrics_port), runtime_metric_method, timeout);
  auto answer = answers.begin();
  Findings findings;
  for (const auto& [address, chip_ids] : workloads) {
    for (const auto& id : chip_ids) findings.try_emplace(id);
    for (const auto& metric : runtime_metrics) {
      try {
        take(metric, *answer++, machine.slice.accelerator.traits(), chip_ids, findings);
      } catch (const std::runtime_error& error) {
        // No more than debug: most workloads serve nothing, and a tenant must not fill the log.
        host.debug(
            fmt::format("the workload at {} gives no {}: {}", address, metric.name, error.what()));
      }
    }
  }
  report(findings, out);
}

}  // namespace polydra::tpu
