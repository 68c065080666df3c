#include "nvidia/rules/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <polydra/common/text.hpp>
#include <span>
#include <stdexcept>

namespace polydra::nvidia {
namespace {

constexpr const char* strategy_parameter = "sharing.strategy";
constexpr const char* interval_parameter = "sharing.timeSlicingConfig.interval";
constexpr std::array<std::string_view, 4> intervals{"Default", "Short", "Medium", "Long"};

int position_in(std::span<const std::string_view> choices, const std::string& given,
                const std::string& subject) {
  const auto found = std::ranges::find(choices, given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  throw std::runtime_error(fmt::format("{} is {}; it must be one of {}", subject,
                                       common::quote(given), fmt::join(choices, ", ")));
}

template <class Enum>
Enum choice(const Host& host, const char* name, const std::array<std::string_view, 3>& choices) {
  return static_cast<Enum>(
      position_in(choices, host.setting(name).value(), fmt::format("the setting {}", name)));
}

std::filesystem::path absolute_path(const std::string& text, const char* name) {
  const std::filesystem::path path = text;
  if (text.empty() || path.is_absolute()) return path.lexically_normal();
  throw std::runtime_error(
      fmt::format("the setting {} has {}; it takes absolute paths, as the machine itself sees them",
                  name, common::quote(text)));
}

std::set<std::uint64_t> xid_list(const Host& host, const char* name) {
  std::set<std::uint64_t> xids;
  for (const auto& item : list_items(host.setting(name).value_or(""))) {
    const auto xid = common::parse_unsigned(common::trim(item));
    if (!xid) {
      throw std::runtime_error(fmt::format(
          "the setting {} has {}, which is not the number of an Xid", name, common::quote(item)));
    }
    xids.insert(*xid);
  }
  return xids;
}

}  // namespace

void describe_settings(Description out) {
  out.setting({"driver_root",
               Type::string,
               {},
               "Where the driver is installed; unset, the usual roots are searched"});
  out.setting({"mig_on_demand", Type::boolean, "false",
               "Make MIG devices for claims, and switch MIG mode where that takes no reset"});
  out.setting({"mig_strategy", Type::string, "none",
               "How labels and device-plugin resources name MIG devices: none, single or mixed"});
  out.setting({"consumable_shares", Type::string, "none",
               "Share devices with no fixed number of holders: none, memory or unlimited"});
  out.setting({"rename_shared", Type::boolean, "false",
               "With shares, end the device plugin's resource names in .shared"});
  out.setting({"fatal_xids", Type::list, "", "Further Xids that make a GPU unhealthy"});
  out.setting({"ignored_xids", Type::list, "", "Xids that are only counted"});
  out.setting({"extra_nodes", Type::list, "",
               "Further device nodes for every holder, such as /dev/gdrdrv or /dev/nvidia-fs*"});
  out.setting(
      {"hook_dir",
       Type::string,
       {},
       "Where the container hook is put; unset, in state_dir unless that is mounted noexec"});
  out.setting({"health_interval_ms", Type::integer, "5000", "How often the GPUs' state is read"});

  for (const char* kind : {gpu_config, mig_config, "VfioDeviceConfig"})
    out.config_kind("resource.nvidia.com/v1beta1", kind);
  out.parameter({strategy_parameter, Type::string, {}, "TimeSlicing"});
  out.parameter({interval_parameter, Type::string, {}, "Default, Short, Medium or Long"});
  // These are described so that a claim for MPS is told where to get that.
  const std::string mps = "sharing.mpsConfig.";
  const std::string refused = "Refused: MPS takes NVIDIA's own driver";
  out.parameter({mps + "defaultActiveThreadPercentage", Type::integer, {}, refused});
  out.parameter({mps + "defaultPinnedDeviceMemoryLimit", Type::string, {}, refused});
  out.parameter({mps + "multiUser", Type::boolean, {}, refused});
}

Settings read_settings(const Host& host) {
  Settings settings{
      .driver_root = absolute_path(host.setting("driver_root").value_or(""), "driver_root"),
      .mig_on_demand = host.bool_setting("mig_on_demand").value(),
      .mig_strategy = choice<MigStrategy>(host, "mig_strategy", {"none", "single", "mixed"}),
      .shares = host.int_setting("shares").value_or(1),
      .consumable_shares =
          choice<ConsumableShares>(host, "consumable_shares", {"none", "memory", "unlimited"}),
      .rename_shared = host.bool_setting("rename_shared").value(),
      .fatal_xids = xid_list(host, "fatal_xids"),
      .ignored_xids = xid_list(host, "ignored_xids"),
      .hook_dir = absolute_path(host.setting("hook_dir").value_or(""), "hook_dir")};
  for (const auto& node : list_items(host.setting("extra_nodes").value_or("")))
    settings.extra_nodes.push_back(absolute_path(node, "extra_nodes"));
  return settings;
}

std::optional<int> wanted_time_slice(const ClaimedDevice& device) {
  const auto& given = device.parameters;
  const auto value_of = [&](const char* name) {
    return given.contains(name) ? given.at(name) : std::string();
  };
  const auto strategy = value_of(strategy_parameter);
  const auto is_for_mps = [](const auto& one) { return one.first.starts_with("sharing.mps"); };
  if (strategy == "MPS" || std::ranges::any_of(given, is_for_mps)) {
    throw std::runtime_error(
        "the config asks for MPS, which only NVIDIA's own driver provides; use the strategy "
        "TimeSlicing, or a MIG device");
  }
  const auto interval = value_of(interval_parameter);
  if (strategy.empty() && interval.empty()) return std::nullopt;
  if (strategy != "TimeSlicing") {
    throw std::runtime_error(fmt::format("{} is {}; it must be TimeSlicing", strategy_parameter,
                                         common::quote(strategy)));
  }
  if (interval.empty()) return 0;
  if (value_of("kind") == mig_config)
    throw std::runtime_error("a MigDeviceConfig has no sharing.timeSlicingConfig; remove it");
  return position_in(intervals, interval, interval_parameter);
}

std::string time_slice_name(int time_slice) { return std::string(intervals.at(time_slice)); }

}  // namespace polydra::nvidia
