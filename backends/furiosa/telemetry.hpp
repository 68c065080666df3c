#pragma once

#include <polydra/claim.hpp>

#include "furiosa/machine.hpp"
#include "furiosa/probe.hpp"

namespace polydra::furiosa {

struct Cycles {
  std::int64_t all = 0;
  std::int64_t on_tasks = 0;
};

/// Keeps the cores' cycle counts, since utilization is their growth from one call to the next.
class Telemetry {
 public:
  explicit Telemetry(Host host) : host_(host) {}

  /// Gives readings for each card, and for each partition that someone holds.
  void measure(const Machine& machine, const std::vector<Usage>& usages, ReadingSink out);

 private:
  Host host_;
  /// Each core's last counts, by the card's hardware id.
  std::map<std::string, std::array<std::optional<Cycles>, cores_per_card>> cycles_;
};

}  // namespace polydra::furiosa
