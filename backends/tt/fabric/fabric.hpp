#pragma once

#include "tt/fabric/watcher.hpp"
#include "tt/machine.hpp"
#include "tt/settings.hpp"

namespace polydra::tt {

/// Follows whichever of the fabric manager's services are configured: its agent, which knows this
/// host's links, and its controller, which knows how hosts are linked. Not thread-safe.
class Fabric {
 public:
  /// Loads the module, and throws if it cannot.
  Fabric(const Host& host, const Settings& settings);

  void add_to(Machine& machine, bool chip_replaced);

 private:
  const FabricModule& module_;
  std::optional<FabricWatcher> agent_;
  std::optional<FabricWatcher> controller_;
};

}  // namespace polydra::tt
