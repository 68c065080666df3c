#include "core/model/state/saved_backend.hpp"

#include "core/base/error.hpp"
#include "core/base/locks.hpp"
#include "core/base/log.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/model/json.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {

POLYDRA_DEFINE_JSON(SavedBackend, name, description)

std::optional<SavedBackend> load_backend(const DriverFiles& files) {
  std::optional<SavedBackend> saved;
  try {
    read_state(files.backend(), files.damaged(),
               [&](const nlohmann::json& json) { saved = json.get<SavedBackend>(); });
  } catch (const Error& error) {
    log::warn("{}", error.what());
  }
  return saved;
}

void save_backend(const DriverFiles& files, const SavedBackend& backend) {
  try {
    // This reads without the lock, so that a stalled disk does not hold up the restart of a
    // backend.
    if (nlohmann::json(load_backend(files)) == nlohmann::json(backend)) return;
    const auto lock = FileLock::take(files.files_lock());
    write_state(files.backend(), backend);
  } catch (const Error& error) {
    log::warn("backend {}: its description is not stored: {}", backend.name, error.what());
  }
}

std::vector<std::string> stored_drivers(const fs::path& state_dir) {
  auto names = list_directory(drivers_dir(state_dir));
  std::erase_if(names, [](const auto& name) { return !is_driver_name(name); });
  return names;
}

std::string read_boot_id(const fs::path& host_root) {
  const fs::path file = "proc/sys/kernel/random/boot_id";
  // The id is the kernel's, so the agent's own /proc serves where host_root has none.
  const auto below_root = read_file(host_root / file, kib);
  return printable(trimmed(below_root ? *below_root : read_required_file("/" / file, kib)));
}

}  // namespace polydra::core
