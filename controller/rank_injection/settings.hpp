#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller {

struct WiringSettings {
  bool enabled = false;
  core::Endpoint listen{};
  /// The name of the MutatingWebhookConfiguration.
  std::string configuration{};
  std::string secret{};
  std::chrono::seconds certificate_lifetime{};
  /// Empty for none.
  core::fs::path profile_dir{};
};

Settings wiring_settings(WiringSettings& settings);

}  // namespace polydra::controller
