// What a driver's backend last said of itself, for when it is gone or broken.
#pragma once

#include "core/model/description.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {

struct SavedBackend {
  std::string name;
  Description description;
};

/// Neither throws: the agent can do without this file, and says so.
std::optional<SavedBackend> load_backend(const DriverFiles& files);
void save_backend(const DriverFiles& files, const SavedBackend& backend);

/// The names of the drivers that have state.
std::vector<std::string> stored_drivers(const fs::path& state_dir);

/// Changes with each boot of the machine.
std::string read_boot_id(const fs::path& host_root);

}  // namespace polydra::core
