// A rival is another program that hands out a backend's devices: its vendor's own DRA driver,
// device plugin or CDI spec.
#pragma once

#include "core/base/clock.hpp"
#include "core/devices/inventory/known_devices.hpp"
#include "core/model/settings/backend_settings.hpp"

namespace polydra::core {

/// Ours, and those that container runtimes read by default.
std::set<fs::path> cdi_directories(const Config& config);

/// The CDI specs of that kind which are not Polydra's. Throws if it finds none, and a file that
/// could be one cannot be read.
std::vector<fs::path> foreign_specs(const Config& config, const std::string& kind);

/// Whether the backend leaves its driver name to another backend that wants it.
bool gives_way(const Description& description, const BackendSettings& settings);
std::string gave_way_text(const std::string& backend, const std::string& other,
                          const std::string& driver);

struct Rival {
  /// Says that the backend is idle, and why.
  std::string message;
  /// It is a DRA driver of the very name that the backend would have, and so has its sockets.
  bool has_driver_name = false;
};

/// Decides whether a backend that yields to rivals has to stay idle. Not thread-safe.
class RivalWatch {
 public:
  RivalWatch(const Config& config, std::string backend)
      : config_(config), backend_(std::move(backend)) {}

  /// For the agent. It stores what it sees, so that a rival's absence can be judged later.
  std::optional<Rival> look(const Description& description, const BackendSettings& settings,
                            TimePoint now);
  /// For a command, which stores nothing. `own` are the driver's stored devices.
  [[nodiscard]] std::optional<Rival> peek(const Description& description,
                                          const BackendSettings& settings,
                                          const KnownDevices& own) const;

 private:
  struct Sighting {
    std::string boot_id;
    bool has_driver_name = false;
    bool operator==(const Sighting&) const = default;
  };

  [[nodiscard]] std::optional<Sighting> stored_sighting() const;
  [[nodiscard]] bool predates_boot(const Sighting& sighting) const;
  void remember(const Rival& rival);
  [[nodiscard]] Rival expected_back(const Sighting& sighting) const;

  const Config& config_;
  const std::string backend_;
  bool has_looked_ = false;
  std::optional<Sighting> sighting_;
  TimePoint last_seen_ = never;
};

}  // namespace polydra::core
