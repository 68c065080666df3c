// For commands that change hardware beside an agent: what is in use, and how to keep the agent
// away.
#pragma once

#include <memory>

#include "core/backend/supervisor/release.hpp"
#include "core/claims/store/record.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// A record for each grant in the kubelet's checkpoint for device plugins, with its pod's UID.
std::vector<Record> device_plugin_grants(const Config& config, const std::string& driver,
                                         const std::string& usual_resource,
                                         const Snapshot& devices);

/// Adds a record for each claim that has lost its own, as the CDI specs and the kubelet's
/// checkpoints show it. No agent may be running to recover those. Writes nothing.
std::vector<Record> with_lost_claims(std::vector<Record> records, const Config& config,
                                     const std::string& driver, const std::string& usual_resource,
                                     const Snapshot& devices);

/// The backend's work may reach further than its counters say, so no device is prepared meanwhile.
KeyLock lock_all_devices(const Config& config, const std::string& driver,
                         const KnownDevices& devices);

/// Throws if the running agent is too old to close a backend, or does not in time.
std::unique_ptr<BackendRelease> release_from_agents(const Config& config,
                                                    const std::string& backend);

}  // namespace polydra::core
