#pragma once

#include "controller/rollouts/assessment.hpp"

namespace polydra::controller {

/// Sums up a config's nodes.
class RolloutStatus {
 public:
  void add(const RolloutSpec& spec, const Node& node, const Observation& seen);

  /// By the name of its field in the status.
  [[nodiscard]] const std::map<std::string, std::int64_t>& counts() const { return counts_; }
  /// The config's status.rollout. `held` says why no installer may start, if none may.
  [[nodiscard]] Json to_json(const RolloutSpec& spec, const std::string& held, bool halted) const;

 private:
  std::map<std::string, std::int64_t> counts_{
      {"failed", 0},     {"inProgress", 0}, {"pending", 0}, {"awaitingApproval", 0},
      {"unreported", 0}, {"skipped", 0},    {"upToDate", 0}};
  /// By the same names. Only the first few.
  std::map<std::string, std::vector<Json>> nodes_;
  std::int64_t total_ = 0;
  std::int64_t unavailable_ = 0;
};

}  // namespace polydra::controller
