#include "tpu/telemetry.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "common/meter.hpp"
#include "tpu/grpc_calls.hpp"
#include "tpu/rules/runtime_metrics.hpp"

namespace polydra::tpu {
namespace {

// Below the shortest deadline that a call can be given, so that no tenant gets the backend killed.
constexpr std::chrono::milliseconds patience{700};

struct Workload {
  std::string host;                   ///< As in a URL.
  std::vector<std::string> chip_ids;  ///< From the lowest index up.
};

/// Empty for anything but an IP address: a name would have to be looked up.
std::string url_host(const std::string& address) {
  in6_addr parsed{};
  if (::inet_pton(AF_INET, address.c_str(), &parsed) == 1) return address;
  return ::inet_pton(AF_INET6, address.c_str(), &parsed) == 1 ? "[" + address + "]" : "";
}

/// One for each address, since a pod with several claims still has only one port.
std::vector<Workload> workloads_of(const Machine& machine, const std::vector<Usage>& usages) {
  std::vector<Workload> workloads;
  for (const auto& place : machine.places) {
    const auto usage = std::ranges::find_if(usages, [&](const Usage& one) {
      return one.hardware_id == place.seat.id && !url_host(one.address).empty();
    });
    if (usage == usages.end()) continue;
    const auto host = url_host(usage->address);
    auto workload = std::ranges::find(workloads, host, &Workload::host);
    if (workload == workloads.end()) workload = workloads.insert(workload, {host, {}});
    workload->chip_ids.push_back(place.seat.id);
  }
  return workloads;
}

/// Without Kubernetes there are no holders, and a workload on the host's network has every chip.
std::vector<Usage> local_usages(const Machine& machine) {
  std::vector<Usage> usages;
  usages.reserve(machine.places.size());
  for (const auto& place : machine.places) usages.push_back({place.seat.id, "", "127.0.0.1"});
  return usages;
}

void report(const Workload& workload, std::span<const GrpcAnswer> answers, const Family& family,
            const Host& host, ReadingSink out) {
  const auto& ids = workload.chip_ids;
  bool is_up = false;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const auto& metric = runtime_metrics.at(i);
    try {
      if (!answers[i].failure.empty()) throw std::runtime_error(answers[i].failure);
      const auto values = values_by_chip(metric, answers[i].message, family, ids.size());
      for (std::size_t chip = 0; chip < ids.size(); ++chip) {
        common::Meter(out, ids[chip]).gauge(metric.reading, metric.unit, values[chip]);
      }
      is_up = true;
    } catch (const std::runtime_error& error) {
      // No more than debug: most workloads serve nothing, and a tenant must not fill the log.
      host.debug(fmt::format("the workload at {} gives no {}: {}", workload.host, metric.name,
                             error.what()));
    }
  }
  for (const auto& id : ids) common::Meter(out, id).gauge("runtime_up", "", is_up);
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
      calls.push_back({fmt::format("http://{}:{}{}", workload.host, settings.metrics_port,
                                   runtime_metric_method),
                       request_for(metric)});
    }
  }
  const auto answers = call_all(calls, patience);
  for (std::size_t i = 0; i < workloads.size(); ++i) {
    report(workloads[i],
           std::span(answers).subspan(i * runtime_metrics.size(), runtime_metrics.size()),
           machine.slice.accelerator.traits(), host, out);
  }
}

}  // namespace polydra::tpu
