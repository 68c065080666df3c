#pragma once

#include "controller/configs/applier.hpp"
#include "controller/configs/class_owners.hpp"
#include "controller/configs/config_status.hpp"
#include "controller/configs/coverage.hpp"
#include "controller/configs/manifests.hpp"
#include "controller/configs/settings.hpp"
#include "controller/configs/settings_check.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller {

/// The job that keeps a DaemonSet, DeviceClasses and a status for each AcceleratorConfig.
class ConfigKeeper {
 public:
  ConfigKeeper(const Context& context, const ConfigSettings& settings);
  ~ConfigKeeper() { loop_.stop(); }

 private:
  /// What a pass has found out about one config.
  struct Entry {
    std::shared_ptr<const AcceleratorConfig> config;
    std::shared_ptr<const AgentSet> running;
    std::optional<AgentSpec> agent{};
    ConfigProblems problems{};
    std::int64_t applied = 0;
  };

  void pass(const std::stop_token& stop);
  void read_spec(Entry& entry, const std::stop_token& stop);
  void keep_daemon_set(Entry& entry);
  void keep_classes(const ClassOwners& owners, const Objects<AcceleratorConfig>& configs,
                    std::vector<Entry>& entries);
  /// With `renews`, an unchanged status is written too, for its lastCheckTime.
  void report(const Entry& entry, bool renews);
  /// Like Reconciler::attempt, but what goes wrong is put among the problems.
  void attempt_for(ConfigProblems& problems, const std::string& subject,
                   const std::function<void()>& work);
  KubernetesVersion server_version(const std::stop_token& stop);

  const Context& context_;
  const Json defaults_;
  Reconciler loop_{context_, "configs"};
  const Cache<AcceleratorConfig>& configs_ = loop_.follow<AcceleratorConfig>();
  const Cache<AgentSet>& sets_ = loop_.follow<AgentSet>();
  const Cache<StoredClass>& classes_ = loop_.follow<StoredClass>();
  const Cache<Node>& nodes_ = loop_.follow<Node>();
  Applier applier_{context_.api};
  SettingsCheck check_;
  KubernetesVersion version_{};
  TimePoint version_expiry_{};
  TimePoint next_check_{};
};

}  // namespace polydra::controller
