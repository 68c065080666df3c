// Which devices a GPU is offered as.
#pragma once

#include "nvidia/rules/machine.hpp"
#include "nvidia/rules/settings.hpp"

namespace polydra::nvidia {

/// A GPU instance's place. Unlike its id and its UUID, this is the same each time that it is made.
struct MigSlot {
  std::string gpu;
  std::uint32_t profile = 0;
  std::uint32_t start = 0;

  /// "GPU-UUID/mig-PROFILE-START"
  [[nodiscard]] std::string hardware_id() const;
  [[nodiscard]] bool is_taken_by(const GpuInstance& instance) const {
    return instance.profile == profile && instance.placement.start == start;
  }
};

/// The UUID of the GPU that a hardware id is, or is a part of.
std::string gpu_of(std::string_view hardware_id);
/// Nothing for a whole GPU, or for one of several compute instances in a GPU instance.
std::optional<MigSlot> slot_of(std::string_view hardware_id);

/// A whole GPU or a MIG device. It points into its Gpu.
struct Offer {
  const Gpu* gpu = nullptr;
  /// Null for a whole GPU.
  const MigProfile* profile = nullptr;
  Placement placement{};
  /// Null for a whole GPU, and until a MIG device on demand is made.
  const GpuInstance* instance = nullptr;
  const ComputeInstance* compute = nullptr;
  bool on_demand = false;

  [[nodiscard]] bool is_mig() const { return profile != nullptr; }
  [[nodiscard]] bool fills_its_instance() const;
  [[nodiscard]] std::string hardware_id() const;
  [[nodiscard]] std::string name() const;
  /// "3g.40gb", or "1c.3g.40gb" for a part of a GPU instance.
  [[nodiscard]] std::string profile_name() const;
};

bool is_split_on_demand(const Gpu& gpu, const Settings& settings);

/// The whole GPU comes first, if it is offered.
std::vector<Offer> offers_of(const Gpu& gpu, const Settings& settings);

/// Throws if the machine has no such device.
Offer find_offer(const Machine& machine, const Settings& settings, const ClaimedDevice& device);

/// The strategy in force: `single` takes a node with one MIG profile and no whole GPU beside it.
MigStrategy mig_strategy_of(const Machine& machine, const Settings& settings);

}  // namespace polydra::nvidia
