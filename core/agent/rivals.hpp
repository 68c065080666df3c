// A rival is another program that hands out a backend's devices: its vendor's own DRA driver,
// device plugin or CDI spec.
#pragma once

#include "core/base/clock.hpp"
#include "core/model/settings/backend_settings.hpp"

namespace polydra::core {

/// The CDI specs of that kind which are not Polydra's.
std::vector<fs::path> foreign_specs(const Config& config, const std::string& kind);

/// Decides whether a backend that yields to rivals has to stay idle. Not thread-safe.
class RivalWatch {
 public:
  RivalWatch(const Config& config, std::string backend)
      : config_(config), backend_(std::move(backend)) {}

  /// Returns why the backend has to stay idle, if it does.
  std::optional<std::string> look(const Description& description, const BackendSettings& settings);

 private:
  void remember();
  std::optional<std::string> why_it_may_return();

  const Config& config_;
  const std::string backend_;
  TimePoint last_seen_ = never;
  bool is_remembered_ = false;
};

}  // namespace polydra::core
