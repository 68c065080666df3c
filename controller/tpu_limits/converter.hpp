#pragma once

#include "controller/rank_injection/admission.hpp"
#include "controller/runtime/metrics.hpp"
#include "controller/tpu_limits/conversion.hpp"
#include "controller/tpu_limits/settings.hpp"

namespace polydra::controller::tpu_limits {

/// The admission webhook that turns a pod's TPU limits into a claim. The claim that the scheduler
/// would make has no constraint, and so can get chips that do not work together.
class Converter {
 public:
  Converter(Api& api, Caches& caches, Metrics& metrics, TpuLimitSettings settings);

  /// Any thread may call this.
  Json decide(const rank_injection::Review& review);

 private:
  Json convert(const rank_injection::Review& review, const std::string& resource);
  std::string ensure_template(const rank_injection::Review& review, const LimitClass& device_class,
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
