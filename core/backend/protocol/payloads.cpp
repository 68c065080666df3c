#include "core/backend/protocol/payloads.hpp"

#include "core/base/error.hpp"
#include "core/model/json.hpp"

namespace polydra::core {

POLYDRA_DEFINE_JSON(OpenRequest, backend_name, driver_name, node_name, host_root, state_dir,
                    plugin_dir, read_only, settings)

POLYDRA_DEFINE_JSON(Scan, devices, counters, health, problems)
POLYDRA_DEFINE_JSON(ScanRequest, node_labels)
POLYDRA_DEFINE_JSON(ScanResult, scan, failure, wants_node_labels, degradations)
POLYDRA_DEFINE_JSON(Usage, hardware_id, holder, address)

POLYDRA_DEFINE_JSON(ClaimDevices, holder, devices, with_others, mode)
POLYDRA_DEFINE_JSON(NodeEdit, path, host_path, permissions)
POLYDRA_DEFINE_JSON(MountEdit, path, host_path, options, type)
POLYDRA_DEFINE_JSON(HookEdit, stage, path, args, env, timeout_seconds)
POLYDRA_DEFINE_JSON(Edits, nodes, mounts, env, hooks, omitted_env)
POLYDRA_DEFINE_JSON(ClaimEdits, devices, requests)

template <class Payload>
std::string encode(const Payload& payload) {
  std::string bytes;
  nlohmann::json::to_msgpack(nlohmann::json(payload), bytes);
  return bytes;
}

template <class Payload>
Payload decode(const std::string& bytes) {
  try {
    return nlohmann::json::from_msgpack(bytes).get<Payload>();
  } catch (const nlohmann::json::exception& error) {
    throw Error("a message between the agent and a backend's process is malformed: {}",
                error.what());
  }
}

#define POLYDRA_PAYLOAD(Type)               \
  template std::string encode(const Type&); \
  template Type decode(const std::string&);

POLYDRA_PAYLOAD(Description)
POLYDRA_PAYLOAD(OpenRequest)
POLYDRA_PAYLOAD(ScanRequest)
POLYDRA_PAYLOAD(ScanResult)
POLYDRA_PAYLOAD(ClaimDevices)
POLYDRA_PAYLOAD(ClaimEdits)
POLYDRA_PAYLOAD(std::vector<ClaimDevices>)
POLYDRA_PAYLOAD(std::vector<Usage>)
POLYDRA_PAYLOAD(std::vector<Reading>)
POLYDRA_PAYLOAD(TextMap)
POLYDRA_PAYLOAD(std::vector<std::string>)
POLYDRA_PAYLOAD(std::int64_t)

}  // namespace polydra::core
