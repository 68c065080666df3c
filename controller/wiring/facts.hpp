#pragma once

#include "controller/wiring/value_template.hpp"
#include "controller/wiring/world.hpp"

namespace polydra::controller::wiring {

/// Linux starts no program with a longer NAME=value.
inline constexpr std::size_t max_variable_size = 128 * 1024 - 1;

/// A container among those of its pod that work side by side.
struct Process {
  std::int64_t index = 0;
  std::int64_t count = 1;
};

/// Works out each fact only when asked, so that a pod need have only what its profile uses.
class Facts {
 public:
  Facts(const Pod& pod, const Place& place, const Lookup& lookup, Notes& notes)
      : pod_(pod), place_(place), lookup_(lookup), notes_(notes) {}

  std::string value(Placeholder placeholder, Process process);

 private:
  const World& world();
  /// For facts that are host names; these refuse if peers could not resolve them.
  const World& named_world();
  const JobGroup& named_group();
  void require_dns(bool has_subdomain);

  const Pod& pod_;
  const Place& place_;
  const Lookup& lookup_;
  Notes& notes_;
  std::optional<World> world_;
};

}  // namespace polydra::controller::wiring
