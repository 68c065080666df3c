#include "nvidia/changes.hpp"

#include <fmt/core.h>

#include <polydra/common/sysfs.hpp>

#include "nvidia/driver/procfs.hpp"

namespace polydra::nvidia {

Changes::Changes(const Host& host)
    : directory_(host.state_dir() / "changes"), boot_id_(boot_id(host)) {}

std::filesystem::path Changes::file_for(const std::string& subject) const {
  return directory_ / common::slug(subject);
}

// A file has two lines: the boot's id, and a value.
std::optional<std::string> Changes::read(const std::string& subject) const {
  const auto text = common::read_attribute(file_for(subject)).value_or("");
  const auto lines = common::split(text, '\n');
  if (lines.size() < 2 || lines[0] != boot_id_) return std::nullopt;
  return std::string(lines[1]);
}

void Changes::note_instance(const MigSlot& slot, std::optional<std::uint32_t> id) const {
  common::replace_file(file_for(slot.hardware_id()),
                       fmt::format("{}\n{}\n", boot_id_, id ? std::to_string(*id) : "any"));
}

void Changes::forget_instance(const MigSlot& slot) const {
  common::remove_file(file_for(slot.hardware_id()));
}

bool Changes::has_instance(const MigSlot& slot) const {
  return read(slot.hardware_id()).has_value();
}

bool Changes::owns(const std::string& gpu, const GpuInstance& instance) const {
  const auto id = read(MigSlot{gpu, instance.profile, instance.placement.start}.hardware_id());
  return id == "any" || id == std::to_string(instance.id);
}

void Changes::note_time_slice(const std::string& gpu, int time_slice) const {
  const auto file = file_for(gpu + "/time-slice");
  if (time_slice == 0) return common::remove_file(file);
  common::replace_file(file, fmt::format("{}\n{}\n", boot_id_, time_slice));
}

int Changes::time_slice(const std::string& gpu) const {
  constexpr int longest = 3;
  return std::min(common::number_after("", read(gpu + "/time-slice").value_or("")).value_or(0),
                  longest);
}

}  // namespace polydra::nvidia
