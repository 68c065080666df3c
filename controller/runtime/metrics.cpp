#include "controller/runtime/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace polydra::controller {

void Metrics::count(const Metric& counter, const TextMap& labels, double amount) {
  const std::lock_guard lock(mutex_);
  families_.try_emplace(counter.name, Family{counter.help, true}).first->second.series[labels] +=
      amount;
}

void Metrics::set(const Metric& gauge, const std::map<TextMap, double>& series) {
  const std::lock_guard lock(mutex_);
  families_[gauge.name] = {gauge.help, false, series};
}

std::string Metrics::render() const {
  std::vector<prometheus::MetricFamily> collected;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, family] : families_) {
    const auto type =
        family.is_counter ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    collected.push_back({"polydra_controller_" + name, family.help, type, {}});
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
