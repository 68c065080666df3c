#pragma once

#include <set>

#include "core/base/error.hpp"
#include "core/model/description.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// The operator's mistake, as opposed to the backend's.
class ConfigError : public SourcedError {
 public:
  using SourcedError::SourcedError;
};

struct BackendSettings {
  std::string driver_name;
  /// Device names, hardware ids and PCI addresses.
  std::set<std::string> exclude{};
  /// The values of the settings that the backend described.
  TextMap values{};
  /// Each setting's final value and where it came from.
  GivenValues effective{};
  /// How many claims may hold each device that can be shared; 0 if that is not set.
  std::int64_t shares = 0;
};

/// The settings that every backend takes, and that none may describe itself.
const std::vector<Option>& common_settings();

/// Needs no description, so a disabled backend is never even loaded. Throws ConfigError.
bool is_enabled(const Config& config, const std::string& backend);

/// A flag wins over a variable, and that over the file. Throws ConfigError.
BackendSettings settings_for(const Config& config, const std::string& backend,
                             const Description& description);

/// Throws ConfigError at a flag that none of the installed backends could own. Returns warnings
/// about sections for other backends, which may yet be installed.
std::vector<std::string> check_backend_names(const Config& config,
                                             const std::vector<std::string>& installed);

}  // namespace polydra::core
