#pragma once

#include <filesystem>
#include <polydra/claim.hpp>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <set>

namespace polydra::nvidia {

enum class MigStrategy { none, single, mixed };
enum class ConsumableShares { none, memory, unlimited };

struct Settings {
  /// Empty to search the usual roots.
  std::filesystem::path driver_root{};
  bool mig_on_demand = false;
  MigStrategy mig_strategy = MigStrategy::none;
  std::int64_t shares = 1;
  ConsumableShares consumable_shares = ConsumableShares::none;
  bool rename_shared = false;
  std::set<std::uint64_t> fatal_xids{};
  std::set<std::uint64_t> ignored_xids{};
  std::vector<std::string> extra_nodes{};
  std::filesystem::path hook_dir{};
};

inline constexpr const char* gpu_config = "GpuConfig";
inline constexpr const char* mig_config = "MigDeviceConfig";

/// Describes the settings and a claim's parameters.
void describe_settings(Description out);
Settings read_settings(const Host& host);

/// The time slice that a device's config asks for, as nvidia-smi numbers it. Throws if the config
/// cannot be served.
std::optional<int> wanted_time_slice(const ClaimedDevice& device);
std::string time_slice_name(int time_slice);

}  // namespace polydra::nvidia
