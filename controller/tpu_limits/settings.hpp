#pragma once

#include "controller/objects/meta.hpp"
#include "core/base/names.hpp"

namespace polydra::controller {

struct TpuLimitSettings {
  bool enabled = false;
  std::string driver{};
};

inline Settings tpu_limit_settings(TpuLimitSettings& settings) {
  return {bool_setting("tpu_limits.enabled", false,
                       "Serve the webhook that turns a pod's TPU limits into a claim for a block",
                       settings.enabled),
          {"tpu_limits.driver", "tpu.google.com", "The TPU backend's driver name",
           [&](const core::GivenValue& value, const std::string& key) {
             settings.driver = core::lower_case(core::as_text(value, key));
             if (!core::is_driver_name(settings.driver)) core::refuse(value, key, "a DNS name");
           }}};
}

}  // namespace polydra::controller
