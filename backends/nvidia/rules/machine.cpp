#include "nvidia/rules/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/text.hpp>

namespace polydra::nvidia {
namespace {

const char* profile_suffix(std::uint32_t index) {
  if (index == 7 || index == 8) return "+me";
  if ((index >= 10 && index <= 12) || index == 17) return "+gfx";
  if (index == 13 || index == 14) return "-me";
  return index == 15 || index == 16 ? "+me.all" : "";
}

std::int64_t divide_up(std::int64_t amount, std::int64_t unit) {
  return (amount + unit - 1) / unit;
}

}  // namespace

std::string Gpu::name() const {
  return "gpu-" + (minor ? std::to_string(*minor) : common::slug(address));
}

const MigProfile* Gpu::profile(std::uint32_t id) const {
  const auto found = std::ranges::find(properties.profiles, id, &MigProfile::id);
  return found == properties.profiles.end() ? nullptr : &*found;
}

bool Gpu::switches_mig_mode_at_once() const {
  return properties.compute_capability && properties.compute_capability->first >= 9;
}

const Gpu* Machine::find(std::string_view uuid) const {
  const auto found = std::ranges::find(gpus, uuid, &Gpu::uuid);
  return found == gpus.end() ? nullptr : &*found;
}

std::string profile_name(std::uint32_t index, std::int64_t slices, std::int64_t memory,
                         std::int64_t gpu_memory) {
  const auto eighths = divide_up(8 * memory, std::max<std::int64_t>(gpu_memory, 1));
  const auto gigabytes = (eighths * divide_up(gpu_memory, 1024 * mib) + 4) / 8;
  return fmt::format("{}g.{}gb{}", slices, gigabytes, profile_suffix(index));
}

}  // namespace polydra::nvidia
