#pragma once

#include "controller/rank_injection/admission.hpp"
#include "controller/rank_injection/settings.hpp"
#include "controller/runtime/metrics.hpp"

namespace polydra::controller::rank_injection {

/// The admission webhook that gives a job's pods their ranks. It remembers nothing of any pod.
class Injector {
 public:
  Injector(Api& api, Metrics& metrics, const WiringSettings& settings);

  /// Any thread may call this.
  Json decide(const Review& review);

 private:
  const Profiles profiles_;
  Metrics& metrics_;
  Api& api_;
};

}  // namespace polydra::controller::rank_injection
