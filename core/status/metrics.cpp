#include "core/status/metrics.hpp"

#include <fmt/core.h>
#include <prometheus/text_serializer.h>

#include <array>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/kube/metrics_port.hpp"
#include "core/status/chip_usage.hpp"

namespace polydra::core {
namespace {

prometheus::Histogram& duration_of(prometheus::Family<prometheus::Histogram>& durations,
                                   const std::string& backend) {
  static const prometheus::Histogram::BucketBoundaries buckets{
      0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30};
  return durations.Add({{"backend", backend}}, buckets);
}

using Labels = std::vector<prometheus::ClientMetric::Label>;
using prometheus::MetricType;

class Families {
 public:
  void add(const std::string& name, const std::string& help, Labels labels, double value,
           MetricType type = MetricType::Gauge) {
    auto& family = families_[name];
    if (family.name.empty()) family = {name, help, type};
    auto& metric = family.metric.emplace_back();
    // The library escapes only newlines, quotes and backslashes, and passes any other byte.
    for (auto& label : labels) label.value = printable(label.value);
    metric.label = std::move(labels);
    metric.gauge.value = metric.counter.value = value;
  }

  void append_to(std::vector<prometheus::MetricFamily>& all) && {
    for (auto& entry : families_) all.push_back(std::move(entry.second));
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

double flag(bool value) { return value ? 1 : 0; }

void add_backend(Families& out, const BackendReport& backend) {
  const Labels labels{{"backend", backend.name}};
  out.add("polydra_backend_up", "1 if the backend is running and lists its devices.", labels,
          flag(backend.up));
  out.add("polydra_backend_restarts_total",
          "Times that the backend's process failed and was started again.", labels,
          static_cast<double>(backend.restarts), MetricType::Counter);
  if (backend.readings_time == 0) return;
  out.add("polydra_backend_readings_timestamp_seconds", "When the backend last gave readings.",
          labels, static_cast<double>(backend.readings_time));
}

// These are not named polydra_device_*, where any backend's reading may have taken the name.
void add_shares(Families& out, const DeviceReport& report) {
  const Labels device{{"backend", report.backend}, {"device", report.device.name}};
  if (report.device.shares > 0) {
    out.add("polydra_shares_offered", "How many shares the device has.", device,
            static_cast<double>(report.device.shares));
    out.add("polydra_shares_held", "How many of the device's shares are held.", device,
            static_cast<double>(report.shares_held));
  }
  std::map<std::array<std::string, 5>, std::int64_t> amounts;
  for (const auto& holder : report.holders) {
    if (!holder.via.empty()) continue;
    for (const auto& [capacity, amount] : holder.share)
      amounts[{holder.namespace_name, holder.pod, holder.container, holder.claim, capacity}] +=
          amount;
  }
  for (const auto& [key, amount] : amounts) {
    auto labels = device;
    labels.insert(labels.end(), {{"namespace", key[0]},
                                 {"pod", key[1]},
                                 {"container", key[2]},
                                 {"claim", key[3]},
                                 {"capacity", key[4]}});
    out.add("polydra_share_amount",
            "How much of a shared device's capacity a container's claim has.", std::move(labels),
            static_cast<double>(amount));
  }
}

void add_maintenance(Families& out, const DeviceReport& report) {
  Labels labels{{"backend", report.backend}, {"device", report.device.name}};
  if (report.excluded) {
    out.add("polydra_device_exclusion_info", "The setting exclude keeps the device from pods.",
            labels, 1);
  }
  const auto& cordon = report.cordon;
  if (!cordon) return;
  const bool is_own = cordon->device == report.device.name;
  if (is_own) {
    out.add("polydra_cordon_timestamp_seconds", "When the device was cordoned.", labels,
            static_cast<double>(cordon->time));
  }
  labels.insert(labels.end(), {{"by", cordon->by},
                               {"reason", cordon->reason},
                               {"via", is_own ? "" : cordon->device},
                               {"automatic", cordon->automatic ? "true" : "false"}});
  out.add("polydra_device_cordon_info", "A cordon keeps new pods from the device.",
          std::move(labels), 1);
}

void add_device(Families& out, const DeviceReport& report) {
  const auto& device = report.device;
  const auto with = [&](Labels more) {
    more.insert(more.begin(), {{"backend", report.backend}, {"device", device.name}});
    return more;
  };
  out.add("polydra_device_healthy",
          "1 if the device is healthy; 0 if it is degraded, unhealthy or unknown.", with({}),
          flag(report.health.health == Health::healthy));
  out.add("polydra_device_health_info", "The device's health, and the reason for it.",
          with({{"health", to_string(report.health.health)}, {"reason", report.health.reason}}), 1);
  out.add("polydra_device_info", "What the device is.",
          with({{"driver", report.driver},
                {"kind", device.secondary ? "secondary" : "primary"},
                {"model", device.model},
                {"hardware_id", device.hardware_id},
                {"pci_address", device.pci_address},
                {"numa_node", report.numa_node ? std::to_string(*report.numa_node) : ""},
                {"driver_version", device.driver_version},
                {"firmware_version", device.firmware_version}}),
          1);
  for (const auto& [name, notice] : report.notices) {
    out.add("polydra_device_notice_info",
            "Something to know about a device that keeps no pod away.",
            with({{"notice", name}, {"value", notice.value}, {"reason", notice.reason}}), 1);
  }
  add_shares(out, report);
  add_maintenance(out, report);
  std::set<std::array<std::string, 5>> holders;
  for (const auto& holder : report.holders) {
    if (holder.stranded) {
      out.add(
          "polydra_device_stranded_info",
          fmt::format("A pod that holds the device but cannot start; {}.", stranded_fix),
          with(
              {{"namespace", holder.namespace_name}, {"pod", holder.pod}, {"claim", holder.claim}}),
          1);
    }
    if (!holder.admin)
      holders.insert(
          {holder.namespace_name, holder.pod, holder.container, holder.claim, holder.via});
  }
  out.add("polydra_device_allocated",
          "1 if a pod holds the device or what overlaps it, other than for admin access.", with({}),
          flag(!holders.empty()));
  for (const auto& [namespace_name, pod, container, claim, via] : holders) {
    out.add("polydra_device_allocation_info", "A container that holds the device.",
            with({{"namespace", namespace_name},
                  {"pod", pod},
                  {"container", container},
                  {"claim", claim},
                  {"via", via}}),
            1);
  }
  for (const auto& reading : report.readings) {
    const auto name = metric_name(reading);
    if (!name) continue;
    out.add(
        *name,
        fmt::format("The device's {}, as its backend reads it.", replaced(reading.name, '_', ' ')),
        reading.part.empty() ? with({}) : with({{"part", reading.part}}), reading.value,
        name->ends_with("_total") ? MetricType::Counter : MetricType::Gauge);
  }
}

}  // namespace

Statistics::CallFamilies Statistics::families_for(const std::string& call) {
  return {prometheus::BuildHistogram()
              .Name("polydra_" + call + "_duration_seconds")
              .Help("How long the kubelet waited for each claim's " + call + ".")
              .Register(registry_),
          prometheus::BuildCounter()
              .Name("polydra_" + call + "_errors_total")
              .Help("Claims whose " + call + " was answered with an error.")
              .Register(registry_)};
}

void Statistics::add_backend(const std::string& backend) {
  for (const auto& call : {prepare_, unprepare_}) {
    duration_of(call.durations, backend);
    call.errors.Add({{"backend", backend}});
  }
}

void Statistics::count_call(const std::string& backend, bool prepare, Duration duration,
                            bool failed) {
  const auto& call = prepare ? prepare_ : unprepare_;
  duration_of(call.durations, backend).Observe(std::chrono::duration<double>(duration).count());
  if (failed) call.errors.Add({{"backend", backend}}).Increment();
}

void Statistics::count_request(const std::string& method, const std::string& path, long status) {
  requests_.Add(request_labels(method, path, status)).Increment();
}

std::optional<std::string> metric_name(const Reading& reading) {
  auto name = reading.name;
  if (!reading.unit.empty() && !name.ends_with("_" + reading.unit)) name += "_" + reading.unit;
  if (reading.counter && !name.ends_with("_total")) name += "_total";
  const bool taken = name == "healthy" || name == "allocated" || ("_" + name).ends_with("_info");
  if (reading.name.empty() || !is_c_identifier(name) || name != lower_case(name) || taken)
    return std::nullopt;
  return "polydra_device_" + name;
}

std::string render_metrics(const NodeReport& report, const Statistics& statistics) {
  Families families;
  families.add("polydra_build_info", "The agent's version and mode.",
               {{"version", report.version}, {"mode", to_string(report.mode)}}, 1);
  families.add("polydra_ready", "1 if /readyz says that the agent is ready.", {},
               flag(report.readiness.problems.empty()));
  for (const auto& backend : report.backends) add_backend(families, backend);
  for (const auto& device : report.devices) add_device(families, device);
  for (const auto& [key, part] : chip_usage(report.devices)) {
    families.add("polydra_chip_held_ratio",
                 "How much of a chip a pod holds, with partitions and shares as fractions.",
                 {{"backend", key[0]}, {"device", key[1]}, {"namespace", key[2]}, {"pod", key[3]}},
                 part);
  }
  auto all = statistics.collect();
  std::move(families).append_to(all);
  return prometheus::TextSerializer().Serialize(all);
}

}  // namespace polydra::core
