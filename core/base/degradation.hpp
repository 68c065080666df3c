#pragma once

#include <string>
#include <vector>

#include "core/base/worker.hpp"

namespace polydra::core {

/// The loss of one optional feature: something that the agent needs only for speed, metrics, labels
/// or Events. The log tells when it begins and ends, and `doctor` lists it meanwhile. It is
/// thread-safe.
class Degradation {
 public:
  /// `feature` completes "... is back".
  explicit Degradation(std::string feature) : feature_(std::move(feature)) {}
  Degradation(const Degradation&) = delete;
  Degradation& operator=(const Degradation&) = delete;
  ~Degradation() { dismiss(); }

  /// Names what is lost, the cause and the fix. Only the first description is logged.
  void begin(std::string description);
  void end();
  /// Ends it without logging, when the feature is no longer wanted.
  bool dismiss();

  /// A step that, when `step` throws, begins this with "`loss`: the error" and tries again later.
  Worker::Step while_failing(std::string loss, Worker::Step step);

  /// The descriptions of those that are in effect in this process.
  static std::vector<std::string> all();

 private:
  const std::string feature_;
};

}  // namespace polydra::core
