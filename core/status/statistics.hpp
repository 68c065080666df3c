#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/clock.hpp"

namespace prometheus {
struct MetricFamily;
}

namespace polydra::core {

/// The agent's counters and histograms. It is thread-safe.
class Statistics {
 public:
  Statistics();
  ~Statistics();

  /// Starts the backend's series at zero, so that the first error shows as an increase.
  void add_backend(const std::string& backend);
  void count_call(const std::string& backend, bool prepare, Duration duration, bool failed);
  /// `status` is 0 if there was no answer.
  void count_request(const std::string& method, const std::string& path, long status);

  [[nodiscard]] std::vector<prometheus::MetricFamily> collect() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace polydra::core
