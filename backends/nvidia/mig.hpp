// Making and removing MIG devices for claims.
#pragma once

#include "nvidia/changes.hpp"
#include "nvidia/nvml/library.hpp"

namespace polydra::nvidia {

/// Changes one GPU. It reads the GPU afresh, in a session that nobody else is using.
class MigEditor {
 public:
  /// `held` has the hardware ids that other holders use.
  MigEditor(const nvml::Library& library, const Gpu& gpu, const Changes& changes,
            std::vector<std::string> held);

  /// Makes the MIG device unless it exists, and turns MIG mode on if need be.
  void make(const MigSlot& slot);
  /// Removes it if it is ours, and then turns MIG mode off if nothing is left.
  void remove(const MigSlot& slot);
  /// Turns MIG mode off, for a holder of the whole GPU.
  void make_whole();
  void enable();
  /// Makes instances that a reset has removed. They do not become ours.
  void make_again(const std::vector<GpuInstance>& wanted);

 private:
  [[nodiscard]] bool is_enabled() const;
  [[nodiscard]] std::vector<GpuInstance> instances() const;
  [[nodiscard]] bool is_held(const GpuInstance& instance) const;
  void set_mode(bool enabled) const;
  void clear(std::optional<Placement> placement) const;
  [[nodiscard]] nvml::GpuInstance handle_of(const GpuInstance& instance) const;
  [[nodiscard]] nvml::GpuInstance create(const MigProfile& profile, Placement placement) const;
  void add_compute_instance(nvml::GpuInstance instance, std::int64_t slices) const;
  void destroy(const GpuInstance& instance) const;

  const nvml::Library& library_;
  const Gpu& gpu_;
  const Changes& changes_;
  const std::vector<std::string> held_;
  nvml::Device device_ = nullptr;
};

}  // namespace polydra::nvidia
