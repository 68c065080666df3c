#include "core/backend/protocol/payloads.hpp"

#include "core/backend/protocol/packing.hpp"

namespace polydra::core {

constexpr OptionType last_of(OptionType /*any*/) { return OptionType::list; }
constexpr Attribute::Type last_of(Attribute::Type /*any*/) { return Attribute::Type::version; }
constexpr Health last_of(Health /*any*/) { return Health::unhealthy; }
constexpr Mode last_of(Mode /*any*/) { return Mode::standalone; }

// New members go at the end.
POLYDRA_PACKED(Option, name, type, default_value, help)
POLYDRA_PACKED(PciId, vendor, device)
POLYDRA_PACKED(Description, driver_name, version, cdi_kind, resource_name, concurrent, poll_ms,
               settings, parameters, pci_ids, calls)
POLYDRA_PACKED(OpenRequest, backend_name, driver_name, node_name, host_root, state_dir, plugin_dir,
               read_only, settings)

POLYDRA_PACKED(Attribute, type, text)
POLYDRA_PACKED(Device, hardware_id, name, model, pci_address, driver_version, firmware_version,
               resource_name, secondary, shareable, attributes, capacities, consumes, groups)
POLYDRA_PACKED(HealthReport, health, reason)
POLYDRA_PACKED(Scan, devices, counters, health, problems)
POLYDRA_PACKED(ScanRequest, node_labels)
POLYDRA_PACKED(ScanResult, scan, failure, wants_node_labels, degradations)
POLYDRA_PACKED(Usage, hardware_id, holder, address)
POLYDRA_PACKED(Reading, hardware_id, name, unit, part, value, counter)

POLYDRA_PACKED(AdoptedId, id, file_name, shared)
POLYDRA_PACKED(HeldDevice, name, hardware_id, request, admin, share_id, parameters, share, consumes,
               adopted_ids)
POLYDRA_PACKED(ClaimDevices, holder, devices, with_others, mode)

POLYDRA_PACKED(NodeEdit, path, host_path, permissions)
POLYDRA_PACKED(MountEdit, path, host_path, options, type)
POLYDRA_PACKED(HookEdit, stage, path, args, env, timeout_seconds)
POLYDRA_PACKED(Edits, nodes, mounts, env, hooks, omitted_env)
POLYDRA_PACKED(ClaimEdits, devices, requests)

template <class Payload>
std::string encode(const Payload& payload) {
  Packer packer;
  packer.put(payload);
  return packer.take();
}

template <class Payload>
Payload decode(const std::string& bytes) {
  return Unpacker(bytes).next<Payload>();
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
