#pragma once

#include <mutex>

#include "controller/objects/meta.hpp"

namespace polydra::controller {

struct Metric {
  /// Without the prefix polydra_controller_.
  const char* name;
  const char* help;
};

/// For any thread. A metric exists from its first use.
class Metrics {
 public:
  /// Adding 0 makes a counter appear, so that its first rise shows as one.
  void count(const Metric& counter, const TextMap& labels = {}, double amount = 1);
  /// Replaces all of the gauge's series: values by labels.
  void set(const Metric& gauge, const std::map<TextMap, double>& series);

  /// In Prometheus' text format.
  [[nodiscard]] std::string render() const;

 private:
  struct Family {
    const char* help = "";
    bool is_counter = false;
    std::map<TextMap, double> series{};
  };

  mutable std::mutex mutex_;
  std::map<std::string, Family> families_;
};

}  // namespace polydra::controller
