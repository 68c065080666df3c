#include "core/model/json.hpp"

namespace polydra::core {

NLOHMANN_JSON_SERIALIZE_ENUM(OptionType, {{OptionType::string, "string"},
                                          {OptionType::integer, "int"},
                                          {OptionType::boolean, "bool"},
                                          {OptionType::list, "list"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Attribute::Type, {{Attribute::Type::string, "string"},
                                               {Attribute::Type::integer, "int"},
                                               {Attribute::Type::boolean, "bool"},
                                               {Attribute::Type::version, "version"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Health, {{Health::unknown, "unknown"},
                                      {Health::healthy, "healthy"},
                                      {Health::degraded, "degraded"},
                                      {Health::unhealthy, "unhealthy"}})

POLYDRA_DEFINE_JSON(Option, name, type, default_value, help)
POLYDRA_DEFINE_JSON(PciId, vendor, device)
POLYDRA_DEFINE_JSON(Description, driver_name, version, cdi_kind, resource_name, concurrent, poll_ms,
                    settings, parameters, pci_ids, calls)

POLYDRA_DEFINE_JSON(Attribute, type, text)
POLYDRA_DEFINE_JSON(Device, hardware_id, name, model, pci_address, driver_version, firmware_version,
                    resource_name, secondary, shareable, attributes, capacities, consumes, groups)
POLYDRA_DEFINE_JSON(HealthReport, health, reason)
POLYDRA_DEFINE_JSON(Survey, devices, counters, health, problems)
POLYDRA_DEFINE_JSON(Reading, hardware_id, name, unit, part, value, counter)

POLYDRA_DEFINE_JSON(AdoptedId, id, file_name, shared)
POLYDRA_DEFINE_JSON(HeldDevice, name, hardware_id, request, admin, share_id, parameters, share,
                    consumes, adopted_ids)
POLYDRA_DEFINE_JSON(Holding, holder, devices, with_others, mode)
POLYDRA_DEFINE_JSON(Usage, hardware_id, holder, address)

POLYDRA_DEFINE_JSON(NodeEdit, path, host_path, permissions)
POLYDRA_DEFINE_JSON(MountEdit, path, host_path, options, type)
POLYDRA_DEFINE_JSON(HookEdit, stage, path, args, env, timeout_seconds)
POLYDRA_DEFINE_JSON(Edits, nodes, mounts, env, hooks, omitted_env)
POLYDRA_DEFINE_JSON(HoldingEdits, devices, requests)

}  // namespace polydra::core
