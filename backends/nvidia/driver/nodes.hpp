// The driver's device nodes. Its modules register none with devtmpfs, so someone has to make them.
#pragma once

#include <polydra/sinks.hpp>

#include "nvidia/driver/root.hpp"
#include "nvidia/rules/machine.hpp"

namespace polydra::nvidia {

/// A view of one moment, since a major number changes when its module is loaded again.
class DeviceNodes {
 public:
  DeviceNodes(const Host& host, const DriverRoot& root);

  /// Makes those that are missing or have stale numbers, unless the module's parameters forbid
  /// that. What it cannot make is left for fault() to tell.
  void make_missing(const Machine& machine) const;

  /// Why no container could use CUDA on this GPU; empty if one could.
  [[nodiscard]] std::string fault(const Gpu& gpu) const;
  /// The links in /dev/char that are missing for nodes that exist.
  [[nodiscard]] std::vector<std::string> missing_links(const Machine& machine) const;
  [[nodiscard]] bool lacks_uvm_module() const;
  /// As this process sees it.
  [[nodiscard]] Path directory() const { return dev_root_.local("/dev"); }

  /// `extra` has paths whose last part may be a shell pattern.
  [[nodiscard]] std::vector<Node> for_every_holder(const std::vector<std::string>& extra) const;
  [[nodiscard]] std::vector<Node> for_gpu(const Gpu& gpu) const;
  /// Throws if the module does not have the instance.
  [[nodiscard]] std::vector<Node> for_mig_device(const Gpu& gpu, const GpuInstance& instance,
                                                 const ComputeInstance& compute) const;

 private:
  struct Wanted {
    Path path;
    /// Nothing if its module is not loaded.
    std::optional<std::uint32_t> major;
    std::uint32_t minor;
    /// If not the one in the module's parameters.
    std::optional<std::uint32_t> mode{};
  };
  enum class State { usable, missing, stale };

  [[nodiscard]] std::optional<std::uint32_t> major_of(const std::string& driver) const;
  [[nodiscard]] std::vector<Wanted> common_nodes() const;
  [[nodiscard]] Wanted node_of(const Gpu& gpu) const;
  [[nodiscard]] Wanted capability_of(const Gpu& gpu, const GpuInstance& instance,
                                     std::optional<std::uint32_t> compute) const;
  [[nodiscard]] bool make(const Wanted& node) const;
  [[nodiscard]] std::vector<Wanted> all_nodes(const Machine& machine) const;
  [[nodiscard]] State state_of(const Wanted& node) const;
  [[nodiscard]] Path link_to(const Wanted& node) const;
  [[nodiscard]] Node edit_for(const Path& path) const;

  Host host_;
  DriverRoot dev_root_;
  std::map<std::string, std::uint32_t> majors_;
  std::optional<std::uint32_t> gpu_major_;
};

}  // namespace polydra::nvidia
