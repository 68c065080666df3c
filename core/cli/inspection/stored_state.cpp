#include "core/cli/inspection/stored_state.hpp"

#include <sys/stat.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/claims/store/record_files.hpp"
#include "core/model/json.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {

POLYDRA_DECLARE_JSON(KnownDevice)
POLYDRA_DECLARE_JSON(SavedBackend)

namespace {

void attempt(StoredState& state, const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    state.unreadable.emplace_back(error.what());
  }
}

void read_unlocked(StoredState& state, const fs::path& file,
                   const std::function<void(const std::string&)>& parse) {
  std::optional<std::string> content;
  attempt(state, [&] {
    // Records are written in place, and this takes no lock.
    content = read_state_bytes(file);
    if (read_state_bytes(file) != content) content = read_state_bytes(file);
  });
  try {
    if (content) parse(*content);
  } catch (const std::exception& error) {
    state.damaged.push_back(fmt::format("{} is damaged: {}", file.native(), error.what()));
  }
}

void list_set_aside(StoredState& state, const fs::path& directory, const char* loss) {
  for (const auto& name : list_directory(directory))
    state.damaged.push_back((directory / name).string() + " was set aside" + loss);
}

void read_driver(StoredState& state, const DriverFiles& files, StoredDriver& driver) {
  read_unlocked(state, files.backend(), [&](const std::string& content) {
    driver.backend = verify_checksum(trimmed(content)).get<SavedBackend>();
  });
  read_unlocked(state, files.devices(), [&](const std::string& content) {
    driver.devices = verify_checksum(trimmed(content)).at("devices").get<KnownDevices>();
  });
  for (const auto& name : list_directory(files.records())) {
    if (!name.ends_with(".record")) continue;
    const auto file = files.records() / name;
    read_unlocked(state, file, [&](const std::string& content) {
      if (is_spare_record(content)) return;
      const auto parsed = parse_record(content, "");
      if (parsed.record) {
        driver.records.push_back(*parsed.record);
        struct stat status {};
        if (::stat(file.c_str(), &status) == 0)
          state.changed[parsed.record->claim.uid] = status.st_mtime;
      }
      if (parsed.damage) throw Error("{}", *parsed.damage);
    });
  }
  list_set_aside(state, files.damaged(), "");
}

}  // namespace

StoredState read_stored_state(const fs::path& state_dir) {
  StoredState state;
  attempt(state, [&] {
    for (const auto& name : stored_drivers(state_dir)) {
      attempt(state, [&] { read_driver(state, {state_dir, name}, state.drivers[name]); });
    }
    read_unlocked(state, cordons_file(state_dir), [&](const std::string& content) {
      state.cordons = parse_stored_cordons(verify_checksum(trimmed(content)));
    });
    list_set_aside(state, damaged_dir(state_dir), ", so cordon again any device that was cordoned");
  });
  return state;
}

}  // namespace polydra::core
