#pragma once

#include "controller/runtime/metrics.hpp"
#include "controller/tpu_limits/conversion.hpp"
#include "controller/tpu_limits/settings.hpp"
#include "controller/wiring/admission.hpp"

namespace polydra::controller::tpu_limits {

/// The admission webhook that turns a pod's TPU limits into a claim. The claim that the scheduler
/// would make has no constraint, and so can get chips that do not work together.
class Converter {
 public:
  Converter(Api& api, Caches& caches, Metrics& metrics, TpuLimitSettings settings);

  /// Any thread may call this.
  Json decide(const wiring::Review& review);

 private:
  Json convert(const wiring::Review& review, const std::string& resource);
  std::string ensure_template(const wiring::Review& review, const LimitClass& device_class,
                              const Layout& layout);
  bool wait_for_first_lists();
  Json counted(const char* result, Json answer);

  Api& api_;
  Metrics& metrics_;
  const TpuLimitSettings settings_;
  const Cache<LimitClass>& classes_;
  const Cache<TpuNode>& nodes_;
  std::atomic<bool> has_listed_ = false;
};

}  // namespace polydra::controller::tpu_limits
