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
POLYDRA_DEFINE_JSON(ConfigKind, api_version, name)
POLYDRA_DEFINE_JSON(Description, driver_name, version, cdi_kind, resource_name, concurrent, poll_ms,
                    settings, parameters, pci_ids, calls, kinds, exclusive, keeps_open, simulated,
                    reset_advice, abi_minor, yields_to)

POLYDRA_DEFINE_JSON(Attribute, type, text)
POLYDRA_DEFINE_JSON(RequestPolicy, default_amount, min, max, step, equal_share)
POLYDRA_DEFINE_JSON(Device, hardware_id, name, model, pci_address, driver_version, firmware_version,
                    resource_name, secondary, shareable, attributes, capacities, consumes, groups,
                    may_share, shares, policies, on_demand, config_kind)
POLYDRA_DEFINE_JSON(Notice, value, reason)
POLYDRA_DEFINE_JSON(Cordon, device, by, reason, time, automatic)
POLYDRA_DEFINE_JSON(HealthReport, health, reason)
POLYDRA_DEFINE_JSON(Reading, hardware_id, name, unit, part, value, counter)

POLYDRA_DEFINE_JSON(AdoptedId, id, file_name, shared)
POLYDRA_DEFINE_JSON(HeldDevice, name, hardware_id, request, admin, share_id, parameters, share,
                    consumes, adopted_ids, replicas, subrequest, on_demand)

}  // namespace polydra::core
