#include "core/agent/node_claims.hpp"

#include "core/base/error.hpp"
#include "core/claims/cdi/claim_specs.hpp"
#include "core/claims/prepare/plan.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/status/report/exchange.hpp"

namespace polydra::core {

std::vector<Record> device_plugin_grants(const Config& config, const std::string& driver,
                                         const std::string& usual_resource,
                                         const Snapshot& devices) {
  const auto pods_dir = config.kubernetes.kubelet_dir / "pods";
  std::vector<Record> records;
  for (const auto& grant :
       read_plugin_checkpoint(config.kubernetes).value_or(std::vector<PluginGrant>())) {
    // The checkpoint outlasts its pods.
    if (path_exists(pods_dir) && !path_exists(pods_dir / grant.pod_uid)) continue;
    auto& record = records.emplace_back(Record{.pods = {grant.pod_uid}});
    record.claim.uid =
        own_holder_id(Mode::device_plugin, driver, {grant.devices.begin(), grant.devices.end()});
    for (const auto& id : grant.devices) {
      const auto* known = devices.find_offered(id);
      if (known != nullptr &&
          resource_name_of(known->device, usual_resource) == grant.resource_name)
        record.devices.push_back({known->device.name});
    }
  }
  return records;
}

std::vector<Record> with_lost_claims(std::vector<Record> records, const Config& config,
                                     const std::string& driver, const std::string& usual_resource,
                                     const Snapshot& devices) {
  std::set<std::string> uids;
  for (const auto& record : records) uids.insert(record.claim.uid);
  const auto add = [&](Record record) {
    if (!record.devices.empty() && uids.insert(record.claim.uid).second)
      records.push_back(std::move(record));
  };
  for (const auto& [uid, claim] :
       read_kubelet_state(config.kubernetes.kubelet_dir, driver).value_or(KubeletClaims()))
    add({claim.ref, claim.devices});
  const ClaimSpecs specs(config.cdi_dir, driver, config.node_name);
  for (const auto& name : list_directory(config.cdi_dir)) {
    if (const auto uid = specs.uid_of(name); uid && !uids.contains(*uid))
      add({{*uid}, specs.devices_in(*uid)});
  }
  for (auto& grant : device_plugin_grants(config, driver, usual_resource, devices))
    add(std::move(grant));
  for (auto& record : records) record = with_hardware(std::move(record), devices);
  return records;
}

KeyLock lock_all_devices(const Config& config, const std::string& driver,
                         const KnownDevices& devices) {
  std::vector<std::string> keys;
  for (const auto& known : devices) keys.push_back(device_keys(known.device.hardware_id, {}).at(0));
  KeyLock lock(DriverFiles(config.state_dir, driver).device_locks());
  if (lock.add(keys, after(config.timeouts.prepare), {})) return lock;
  throw Error("the backend has been preparing or resetting a device for {} s; try again later",
              whole_seconds(config.timeouts.prepare));
}

std::unique_ptr<BackendRelease> release_from_agents(const Config& config,
                                                    const std::string& backend) {
  if (const auto agent = ask_running_agent(config.state_dir); agent && !agent->can_release) {
    throw Error("the running agent is version {}, which cannot release a backend; restart it",
                agent->version);
  }
  // The agent first lets the backend's calls end, and kills it after three of these timeouts.
  return std::make_unique<BackendRelease>(config.state_dir, backend, 4 * config.timeouts.prepare);
}

}  // namespace polydra::core
