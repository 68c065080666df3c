#pragma once

#include <atomic>
#include <future>
#include <polydra/common/threads.hpp>

#include "common/pci_bus.hpp"
#include "nvidia/changes.hpp"
#include "nvidia/driver/root.hpp"
#include "nvidia/fault_log.hpp"

namespace polydra::nvidia {

inline constexpr std::uint16_t pci_vendor = 0x10de;

struct Scan {
  std::optional<Driver> driver{};
  Machine machine{};
  /// The addresses of the GPUs on the bus that are not passed to virtual machines. Without a
  /// driver that works, nothing else tells of them.
  std::vector<std::string> on_bus{};
  /// Loading a module raises no event that the host hears, so this is how a scan shows it.
  std::map<std::string, std::uint32_t> majors{};
  bool operator==(const Scan&) const = default;
};

/// Finds the driver, loads its NVML and reads the GPUs. Thread-safe.
class Scanner {
 public:
  Scanner(Host host, const Settings& settings, const Changes& changes, FaultLog& faults);

  /// Takes as long as NVML does, which may be minutes.
  std::shared_ptr<const Scan> scan();
  /// Scans on another thread, and gives the last result if that takes too long for the host's
  /// deadline. Throws if there is none yet. Only one thread may call this.
  std::shared_ptr<const Scan> scan_briefly();
  [[nodiscard]] std::shared_ptr<const Scan> latest() const { return latest_.get(); }
  /// A scan has been waiting for NVML for so long that the last result means nothing.
  [[nodiscard]] bool is_stalled() const;

  /// Throws if no NVML is loaded.
  nvml::Session& session() const;
  /// Runs `change` while no scan is in progress, and scans again even if it throws.
  void change(const std::function<void(nvml::Session&)>& change);

 private:
  using Clock = std::chrono::steady_clock;

  void scan_locked();
  Machine read_driver(const std::optional<Driver>& driver);
  Machine read_machine();
  std::vector<Gpu> read_gpus(std::uint32_t count, const Machine& before);
  void add_unlisted(Machine& machine, const Machine& before);
  std::vector<std::string> gpus_on_bus();

  const Host host_;
  const Settings& settings_;
  const Changes& changes_;
  FaultLog& faults_;
  common::Latest<Scan> latest_;
  std::atomic<bool> has_result_ = false;
  std::atomic<Clock::time_point> scanning_since_{Clock::time_point::max()};

  /// Held for a whole scan or change, and guards the members below.
  std::mutex mutex_;
  common::PciBus bus_;
  std::optional<Driver> loaded_;
  std::vector<std::string> in_module_;
  std::optional<nvml::Result> handle_failure_;
  std::optional<nvml::Session> session_;

  /// Set once, after session_.
  std::atomic<nvml::Session*> open_session_ = nullptr;
  std::future<void> in_background_;
};

}  // namespace polydra::nvidia
