#include "nvidia/driver/procfs.hpp"

#include <fmt/core.h>

#include <polydra/common/sysfs.hpp>

namespace polydra::nvidia {
namespace {

std::string text_of(const Host& host, const std::filesystem::path& file) {
  return common::read_attribute(host.machine_path(file)).value_or("");
}

std::optional<std::uint32_t> small_number(std::string_view text) {
  return common::number_after("", common::trim(text));
}

}  // namespace

std::string proc_value(const Host& host, const std::filesystem::path& file, std::string_view key) {
  const auto text = text_of(host, file);
  for (const auto line : common::split(text, '\n')) {
    const auto colon = line.find(':');
    if (colon != std::string_view::npos && line.substr(0, colon) == key)
      return std::string(common::trim(line.substr(colon + 1)));
  }
  return {};
}

std::vector<Gpu> gpus_in_procfs(const Host& host) {
  const std::filesystem::path top = "/proc/driver/nvidia/gpus";
  std::vector<Gpu> gpus;
  for (const auto& address : common::entry_names(host.machine_path(top))) {
    const auto value = [&](const char* key) {
      return proc_value(host, top / address / "information", key);
    };
    if (value("GPU Excluded") == "Yes") continue;
    // The module writes question marks for what the GPU no longer tells.
    const auto uuid = value("GPU UUID");
    gpus.push_back({.uuid = uuid.find('?') == std::string::npos ? uuid : "",
                    .address = common::lower(address),
                    .minor = small_number(value("Device Minor"))});
  }
  return gpus;
}

std::map<std::string, std::uint32_t> character_majors(const Host& host) {
  const auto text = text_of(host, "/proc/devices");
  std::map<std::string, std::uint32_t> majors;
  for (const auto line : common::split(text, '\n')) {
    if (line.starts_with("Block devices")) break;
    const auto words = common::split(common::trim(line), ' ');
    if (const auto major = small_number(words.front())) majors.emplace(words.back(), *major);
  }
  return majors;
}

std::optional<std::uint32_t> capability_minor(const Host& host, std::uint32_t gpu_minor,
                                              std::uint32_t gpu_instance,
                                              std::optional<std::uint32_t> compute_instance) {
  const auto below = fmt::format("gi{}/{}access", gpu_instance,
                                 compute_instance ? fmt::format("ci{}/", *compute_instance) : "");
  const auto own_file =
      fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig/{}", gpu_minor, below);
  if (const auto minor = small_number(proc_value(host, own_file, "DeviceFileMinor"))) return minor;
  const auto table = text_of(host, "/proc/driver/nvidia-caps/mig-minors");
  const auto key = fmt::format("gpu{}/{} ", gpu_minor, below);
  for (const auto line : common::split(table, '\n')) {
    if (line.starts_with(key)) return small_number(line.substr(key.size()));
  }
  return std::nullopt;
}

std::string boot_id(const Host& host) {
  constexpr const char* file = "/proc/sys/kernel/random/boot_id";
  // The id is the kernel's, so this process's own /proc serves where host_root has none.
  const auto id = text_of(host, file);
  return id.empty() ? common::read_attribute(file).value_or("") : id;
}

}  // namespace polydra::nvidia
