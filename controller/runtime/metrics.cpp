#include "controller/runtime/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <mutex>

namespace polydra::controller {

struct Metrics::Families {
  struct Family {
    const char* help = "";
    prometheus::MetricType type{};
    std::map<TextMap, double> series{};
  };

  Family& of(const Metric& metric, prometheus::MetricType type) {
    return by_name.try_emplace(metric.name, Family{metric.help, type}).first->second;
  }

  std::mutex mutex;
  std::map<std::string, Family> by_name;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::count(const Metric& counter, const TextMap& labels, double amount) {
  const std::lock_guard lock(families_->mutex);
  families_->of(counter, prometheus::MetricType::Counter).series[labels] += amount;
}

void Metrics::set(const Metric& gauge, const std::map<TextMap, double>& series) {
  const std::lock_guard lock(families_->mutex);
  families_->of(gauge, prometheus::MetricType::Gauge).series = series;
}

std::string Metrics::render() const {
  std::vector<prometheus::MetricFamily> collected;
  const std::lock_guard lock(families_->mutex);
  for (const auto& [name, family] : families_->by_name) {
    collected.push_back({"polydra_controller_" + name, family.help, family.type, {}});
    for (const auto& [labels, value] : family.series) {
      auto& sample = collected.back().metric.emplace_back();
      for (const auto& [label, text] : labels)
        sample.label.push_back({label, core::printable(text)});
      sample.counter.value = sample.gauge.value = value;
    }
  }
  return prometheus::TextSerializer().Serialize(collected);
}

}  // namespace polydra::controller
