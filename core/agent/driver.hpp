#pragma once

#include "core/agent/surveying.hpp"
#include "core/claims/collector.hpp"
#include "core/claims/janitor.hpp"
#include "core/claims/spec_repair.hpp"
#include "core/config/backend_settings.hpp"
#include "core/kube/event_recorder.hpp"
#include "core/kubelet/plugin_server.hpp"
#include "core/publishing/publisher.hpp"
#include "core/status/metrics.hpp"
#include "core/util/path_watcher.hpp"

namespace polydra::core {

struct DriverEnvironment {
  const Config& config;
  std::string boot_id;
  Cluster& cluster;
  EventRecorder& events;
  /// Must stop before any driver is destroyed.
  PathWatcher& watcher;
};

/// All that the agent does under one DRA driver name. It outlasts its backend: while claims remain,
/// it stays registered so that their pods can be deleted.
class Driver {
 public:
  Driver(std::string name, const DriverEnvironment& environment);
  ~Driver() { upkeep_.stop(); }

  /// The backend that last had this name, in this run or an earlier one; empty if none.
  std::string last_backend();
  std::vector<Record> records() { return ledger_.all(); }

  // From the thread that runs the backend.
  void install(const Backend& backend, const BackendSettings& settings);
  SurveyOutcome survey(const std::shared_ptr<Backend>& backend, NodeLabels& labels, bool prompted);
  void backend_down(const std::string& reason);
  void uninstall();

  /// What keeps pods from getting this driver's devices.
  std::vector<std::string> problems();
  std::vector<DeviceStatus> devices();

  /// Hands over to any other agent, and returns when the kubelet's calls in flight have ended.
  void stop_serving();
  /// Makes those calls give up.
  void abandon_work() { service_.abandon(); }

 private:
  TimePoint keep_up();
  TimePoint keep_serving();
  void set_role(Publisher::Role role);
  void on_inventory_change(const Snapshot& before, const Snapshot& now);
  void on_registration(const std::optional<std::string>& refusal);
  void set_serving_problem(std::optional<std::string> problem);

  const std::string name_;
  const DriverEnvironment& environment_;
  const DriverFiles files_;
  const TimePoint started_ = Clock::now();
  /// Only for the thread that runs the backend.
  std::weak_ptr<Backend> adopted_with_;

  std::atomic<bool> installed_ = true;
  std::atomic<bool> heard_from_backend_ = false;
  std::atomic<bool> leading_ = false;
  std::mutex mutex_;
  std::string last_backend_;
  std::optional<std::string> serving_problem_ = "it is not serving the kubelet yet";
  Worker upkeep_;

  Ledger ledger_;
  ClaimSpecs specs_;
  Inventory inventory_;
  BackendSlot backend_;
  const ClaimContext context_;
  Publisher publisher_;
  SpecRepair spec_repair_;
  Janitor janitor_;
  Collector collector_;
  ClaimService service_;

  // Only for upkeep_.
  bool recovered_ = false;
  TimePoint serving_since_{};
  log::Complaints unready_;
  log::Complaints unrecovered_;
  std::optional<FileLock> lead_;
  std::optional<PluginServer> server_;
};

}  // namespace polydra::core
