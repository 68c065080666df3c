#pragma once

#include "nvidia/scanner.hpp"

namespace polydra::nvidia {

/// Takes the readings on another thread, since NVML may be slower than the host's deadline.
class Telemetry {
 public:
  Telemetry(const Settings& settings, const Scanner& scanner, const FaultLog& faults)
      : settings_(settings), scanner_(scanner), faults_(faults) {}

  /// Gives nothing while NVML is slow, and then what it has answered.
  void report(ReadingSink out);

  /// NVML works out activity from two samples, so each round keeps its own for the next.
  using Samples = std::map<std::string, nvml::GpmSample>;

 private:
  std::vector<Reading> read_all();

  const Settings& settings_;
  const Scanner& scanner_;
  const FaultLog& faults_;
  Samples samples_;
  std::future<std::vector<Reading>> in_background_;
};

}  // namespace polydra::nvidia
