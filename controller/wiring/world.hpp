#pragma once

#include "controller/wiring/place.hpp"

namespace polydra::controller::wiring {

/// All the pods that work together: those of a plain Job, or of each replicated job of a JobSet
/// that has the same profile. They are ranked in that order, except that the coordinator is first.
class World {
 public:
  /// Reads the JobSet only if the pod's labels leave room for other replicated jobs.
  World(const Place& place, const std::string& profile, const Lookup& lookup, Notes& notes);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t rank() const;
  [[nodiscard]] std::string host(std::int64_t rank) const;
  [[nodiscard]] std::string coordinator() const;
  [[nodiscard]] bool has_subdomains() const;

 private:
  std::vector<JobGroup> groups_;
  std::int64_t size_ = 0;
  // Positions, in the order of the groups.
  std::int64_t own_ = 0;
  std::int64_t first_ = 0;
  std::string named_coordinator_;
};

}  // namespace polydra::controller::wiring
