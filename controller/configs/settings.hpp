#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller {

/// The settings of the two jobs that act on AcceleratorConfigs.
struct ConfigSettings {
  bool keeps_agents = true;
  bool rolls_out = true;
  /// The cluster has the chart's admission policy that keeps claims off a node in a rollout.
  bool refuses_new_claims = false;
  /// Values for the fields that a config's spec leaves out.
  Json defaults = Json::object();
};

inline Settings settings_for(ConfigSettings& settings) {
  return {
      bool_setting("configs.enabled", true,
                   "Keep a DaemonSet and DeviceClasses for each AcceleratorConfig",
                   settings.keeps_agents),
      {"configs.defaults", "{}", "A JSON object: what a config's spec has where it says nothing",
       [&settings](const core::GivenValue& value, const std::string& key) {
         settings.defaults = core::parse_json(core::as_text(value, key), value.origin + ": " + key);
         if (!settings.defaults.is_object()) core::refuse(value, key, "a JSON object");
       }},
      bool_setting("rollouts.enabled", true,
                   "Install the drivers and firmware that configs declare", settings.rolls_out),
      bool_setting(
          "rollouts.admission_policy", false,
          "The chart's policy keeps new claims off a node, so a drain may evict any holder",
          settings.refuses_new_claims),
  };
}

}  // namespace polydra::controller
