#pragma once

#include "controller/runtime/metrics.hpp"
#include "controller/wiring/admission.hpp"
#include "controller/wiring/settings.hpp"

namespace polydra::controller::wiring {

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

}  // namespace polydra::controller::wiring
