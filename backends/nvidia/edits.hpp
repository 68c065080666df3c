// What a container gets.
#pragma once

#include "nvidia/driver/files.hpp"
#include "nvidia/scanner.hpp"

namespace polydra::nvidia {

/// The part that is the same for every holder.
struct ContainerFiles {
  DriverFiles driver{};
  Path hook{};
  /// Why the hook cannot be used, if it cannot.
  std::string hook_failure{};
};

void add_edits(const Claim& claim, const Scan& scan, const ContainerFiles& files,
               const Settings& settings, const Host& host, EditSink out);

}  // namespace polydra::nvidia
