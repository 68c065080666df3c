#pragma once

#include <mutex>
#include <polydra/common/recent_errors.hpp>
#include <polydra/common/slot_table.hpp>
#include <polydra/common/threads.hpp>

#include "kernel.hpp"

namespace polydra::amd {

inline constexpr const char* refusal_cause =
    "KFD answers EPERM to a process whose device cgroup does not allow a GPU's render nodes";
inline constexpr const char* refusal_fix =
    "Give the service DeviceAllow=char-drm rw, or make the pod privileged.";

/// Turns the kernel's files into a Machine. A GPU that cannot be read now is listed as it was last
/// seen, so that neither a reset nor a lack of access looks like a GPU that has vanished.
class Scanner {
 public:
  explicit Scanner(Host host);

  /// May be called from any thread.
  std::shared_ptr<const Machine> scan();
  [[nodiscard]] std::shared_ptr<const Machine> latest() const { return latest_.get(); }

  /// The GPUs that KFD had refused at the agent's last scan before this process began.
  [[nodiscard]] const std::set<std::string>& refused_before() const { return refused_before_; }

 private:
  void probe_until_settled();
  void add_gpu(Machine& machine, const Probe& probe, const std::string& id, std::size_t number);
  void judge(Gpu& gpu, const Probe& probe);
  std::string recent_error(Gpu& gpu, const Probe& probe);
  void save(Machine& machine);

  const Host host_;
  const bool on_demand_;
  std::set<std::string> refused_before_;
  common::Latest<Machine> latest_;

  std::mutex mutex_;
  std::vector<Probe> probes_;
  common::SlotTable slots_;
  common::RecentErrors errors_;
  common::StateFile file_;
  std::map<std::string, Layout> layouts_;  ///< By the GPU's id.
};

}  // namespace polydra::amd
