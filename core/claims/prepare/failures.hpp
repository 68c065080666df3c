#pragma once

#include <mutex>

#include "core/base/clock.hpp"
#include "core/model/claim.hpp"

namespace polydra::core {

struct Failure {
  /// This has only its `ref` if the claim could not be read.
  Claim claim;
  std::string cause;
  TimePoint time = Clock::now();
};

/// The claims whose last prepare failed, which is why their pods are stuck. It is thread-safe.
class Failures {
 public:
  /// Returns whether this is a new failure, rather than the same failure again.
  bool add(Failure failure);
  void erase(const std::string& uid);
  std::vector<Failure> current();

 private:
  void expire();

  std::mutex mutex_;
  std::map<std::string, Failure> by_uid_;
};

}  // namespace polydra::core
