#pragma once

#include <mutex>
#include <polydra/common/state_file.hpp>

#include "nvidia/nvml/session.hpp"
#include "nvidia/rules/health.hpp"

namespace polydra::nvidia {

/// What a GPU cannot be asked for later: its Xids, and who it was once it is lost. Both outlast the
/// process, in gpus.json. Thread-safe.
class FaultLog {
 public:
  FaultLog(Host host, const Settings& settings);

  void add(const nvml::XidEvent& event, const Machine& machine);
  /// Drops the faults of GPUs that have been reset, and stores what has changed.
  void follow_scan(const Machine& machine, std::vector<std::string>& problems);
  /// Throws if that cannot be stored.
  void clear(const std::string& uuid);

  [[nodiscard]] std::vector<Fault> faults() const;
  /// The UUID, address, minor number and MIG layout that each PCI slot last had.
  [[nodiscard]] std::vector<Gpu> known_gpus() const;

  struct XidCounts {
    std::map<std::uint64_t, std::int64_t> by_xid{};
    std::uint64_t last = 0;
  };
  /// Since this process began.
  [[nodiscard]] XidCounts counts(const std::string& uuid) const;

 private:
  void parse(const std::string& text);
  void store(std::vector<std::string>& problems);

  const Host host_;
  const Settings& settings_;
  const std::string boot_id_;

  std::mutex file_mutex_;
  common::StateFile file_;

  mutable std::mutex mutex_;
  std::vector<Fault> faults_;
  std::map<std::string, Gpu> by_address_;
  std::map<std::string, XidCounts> counts_;
};

}  // namespace polydra::nvidia
