#pragma once

#include "core/claims/claims.hpp"
#include "core/devices/scan.hpp"
#include "core/frontends/frontend.hpp"
#include "core/model/settings/backend_settings.hpp"
#include "core/model/state/saved_backend.hpp"
#include "core/status/claim_status_updater.hpp"
#include "core/status/labeller.hpp"
#include "core/status/metrics.hpp"
#include "core/status/sampler.hpp"

namespace polydra::core {

struct DriverEnvironment {
  const Config& config;
  std::string boot_id;
  /// Null where there is no API server.
  Cluster* cluster;
  EventRecorder& events;
  PodResourcesCache& pod_resources;
  Statistics& statistics;
  /// Must stop before any driver is destroyed.
  PathWatcher& watcher;
  /// Called now and then, while a driver has devices.
  std::function<void()> on_having_devices;
};

/// All that the agent does under one driver name. It outlasts its backend: while claims remain, it
/// stays registered so that their pods can be deleted.
class Driver {
 public:
  Driver(std::string name, const DriverEnvironment& environment);
  ~Driver();

  [[nodiscard]] const std::string& name() const { return name_; }
  /// The backend that last had this name, in this run or an earlier one; empty if none.
  [[nodiscard]] std::string last_backend() const { return identity_.get().backend; }
  [[nodiscard]] const Claims& claims() const { return claims_; }

  // Only the backend's runner calls these.
  void install(const Backend& backend, const BackendSettings& settings);
  ScanOutcome scan(const std::shared_ptr<Backend>& backend, NodeLabels& labels, bool prompted);
  void backend_down(const std::string& reason);
  /// Nothing may call the process that a suspension has ended, though the backend is not down.
  void backend_resuming();
  /// After backend_down: it will stay down for a while, so no new pod should come meanwhile.
  void backend_released();
  void uninstall();
  /// Like uninstall, but until the next install, the claims under its name are taken for a rival's.
  void yield(bool rival_has_name);

  /// False once a scan has left it with no device, present or lost, and no claim.
  bool is_needed_by_kubelet();
  /// What keeps containers from getting this driver's devices.
  std::vector<std::string> problems();
  /// What keeps its claims from being stored, if it has devices to offer.
  std::optional<Stall> stall();
  /// Adds its devices and claims, and completes its backend's entry.
  void add_to(NodeReport& report);
  /// Reads the stored cordons again, if they have changed.
  void follow_cordons();
  /// The pods to which the kubelet has given any of the devices, as NAMESPACE/NAME.
  std::vector<std::string> pods_holding(const std::vector<std::string>& devices,
                                        const std::vector<Assignment>& assignments);
  /// The UIDs of the pods that have any of the devices by the kubelet's checkpoint for plugins.
  std::vector<std::string> pods_granted(const std::vector<std::string>& devices);
  void holders_changed() { claim_status_.wake(); }

  /// Hands over to any other agent, and returns when the kubelet's calls in flight have ended.
  void stop_serving();
  /// Makes the kubelet's calls in flight give up.
  void abandon_work() { claims_.service().abandon(); }

 private:
  struct Identity {
    std::string backend{};
    std::string resource_name{};
  };

  enum class Yielded { nothing, devices, devices_and_name };

  Claims::Hooks claim_hooks();
  void watch_paths();
  bool stores_claims();
  TimePoint keep_up();
  TimePoint check_storage();
  TimePoint keep_serving();
  bool keep_frontend_open(Yielded yielded);
  void recover();
  void set_role(Role role);
  void on_inventory_change(const Snapshot& before, const Snapshot& now);

  const std::string name_;
  const DriverEnvironment& environment_;
  const DriverFiles files_;
  const TimePoint started_ = Clock::now();
  /// Only for the backend's runner.
  std::weak_ptr<Backend> adopted_with_;
  std::int64_t shares_ = 0;

  std::atomic<bool> installed_ = true;
  std::atomic<Yielded> yielded_ = Yielded::nothing;
  std::atomic<bool> heard_from_backend_ = false;
  std::atomic<bool> has_scanned_ = false;
  std::atomic<bool> leading_ = false;
  Guarded<Identity> identity_;
  /// Keeps two readers of the cordons from applying them in the wrong order.
  std::mutex cordons_mutex_;
  std::optional<FileStamp> cordons_stamp_;
  Degradation cordons_unread_{"the reading of the cordons of " + name_};
  Worker upkeep_;

  Inventory inventory_;
  BackendSlot backend_;
  const DriverContext context_;
  Claims claims_;
  Guarded<UsersByClaim> users_;
  Sampler sampler_;
  Labeller labeller_;
  ClaimStatusUpdater claim_status_;
  std::unique_ptr<Frontend> frontend_;

  // Only the upkeep job uses these.
  bool recovered_ = false;
  TimePoint unready_since_ = never;
  log::WarningDeduper unready_;
  log::WarningDeduper unrecovered_;
  log::WarningDeduper stalls_;
  std::optional<FileLock> leader_lock_;
};

}  // namespace polydra::core
