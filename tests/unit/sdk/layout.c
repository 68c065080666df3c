/* Pins ABI 1.2 on 64-bit Linux. Compiled backends depend on every line here: add, and change only
 * an ENDS_WITH. */
#include <polydra/backend.h>

#define PIN(name, truth) typedef char name[(truth) ? 1 : -1]
#define VALUE(name, value) PIN(value_of_##name, name == (value))
#define AT(type, member, offset, size) \
  PIN(type##_##member, offsetof(type, member) == (offset) && sizeof(((type*)0)->member) == (size))
/* A member added in a struct's final padding would seem to be there in older backends too. */
#define ENDS_WITH(type, member) \
  PIN(type##_end, sizeof(type) == offsetof(type, member) + sizeof(((type*)0)->member))

PIN(pairs_travel_in_arrays, sizeof(dra_pair) == 16);

VALUE(DRA_ABI_MAJOR, 1);
VALUE(DRA_OK, 0);
VALUE(DRA_FAILED, 1);
VALUE(DRA_LOG_DEBUG, 0);
VALUE(DRA_LOG_INFO, 1);
VALUE(DRA_LOG_WARNING, 2);
VALUE(DRA_LOG_ERROR, 3);
VALUE(DRA_HOST_READ_ONLY, 0x1U);
VALUE(DRA_WATCH_WRITES, 0x1U);
VALUE(DRA_BACKEND_CONCURRENT, 0x1U);
VALUE(DRA_TYPE_STRING, 0);
VALUE(DRA_TYPE_INT, 1);
VALUE(DRA_TYPE_BOOL, 2);
VALUE(DRA_TYPE_LIST, 3);
VALUE(DRA_DEVICE_SECONDARY, 0x1U);
VALUE(DRA_DEVICE_SHAREABLE, 0x2U);
VALUE(DRA_GROUP_ALL_OR_NOTHING, 0x1U);
VALUE(DRA_HEALTHY, 0);
VALUE(DRA_DEGRADED, 1);
VALUE(DRA_UNHEALTHY, 2);
VALUE(DRA_HEALTH_UNKNOWN, 3);
VALUE(DRA_MODE_DRA, 0);
VALUE(DRA_MODE_DEVICE_PLUGIN, 1);
VALUE(DRA_MODE_STANDALONE, 2);
VALUE(DRA_CLAIMED_ADMIN, 0x1U);
VALUE(DRA_CLAIMED_OTHERS_HOLD, 0x2U);
VALUE(DRA_CDI_ID_SHARED, 0x1U);
VALUE(DRA_READING_COUNTER, 0x1U);

AT(dra_pair, key, 0, 8);
AT(dra_pair, value, 8, 8);

AT(dra_label_sink, struct_size, 0, 4);
AT(dra_label_sink, context, 8, 8);
AT(dra_label_sink, label, 16, 8);

AT(dra_host, struct_size, 0, 4);
AT(dra_host, flags, 4, 4);
AT(dra_host, context, 8, 8);
AT(dra_host, backend_name, 16, 8);
AT(dra_host, driver_name, 24, 8);
AT(dra_host, node_name, 32, 8);
AT(dra_host, host_root, 40, 8);
AT(dra_host, state_dir, 48, 8);
AT(dra_host, plugin_dir, 56, 8);
AT(dra_host, log, 64, 8);
AT(dra_host, set_error, 72, 8);
AT(dra_host, setting, 80, 8);
AT(dra_host, node_labels, 88, 8);
AT(dra_host, watch, 96, 8);
AT(dra_host, changed, 104, 8);

AT(dra_identity, struct_size, 0, 4);
AT(dra_identity, flags, 4, 4);
AT(dra_identity, version, 8, 8);
AT(dra_identity, driver_name, 16, 8);
AT(dra_identity, cdi_kind, 24, 8);
AT(dra_identity, resource_name, 32, 8);
AT(dra_identity, poll_ms, 40, 4);
AT(dra_identity, reserved, 44, 4);

AT(dra_option, struct_size, 0, 4);
AT(dra_option, type, 4, 4);
AT(dra_option, name, 8, 8);
AT(dra_option, default_value, 16, 8);
AT(dra_option, help, 24, 8);

AT(dra_description_sink, struct_size, 0, 4);
AT(dra_description_sink, context, 8, 8);
AT(dra_description_sink, identity, 16, 8);
AT(dra_description_sink, setting, 24, 8);
AT(dra_description_sink, parameter, 32, 8);
AT(dra_description_sink, pci_id, 40, 8);
AT(dra_description_sink, set_error, 48, 8);

AT(dra_device, struct_size, 0, 4);
AT(dra_device, flags, 4, 4);
AT(dra_device, hardware_id, 8, 8);
AT(dra_device, name, 16, 8);
AT(dra_device, model, 24, 8);
AT(dra_device, pci_address, 32, 8);
AT(dra_device, driver_version, 40, 8);
AT(dra_device, firmware_version, 48, 8);
AT(dra_device, resource_name, 56, 8);

AT(dra_device_sink, struct_size, 0, 4);
AT(dra_device_sink, context, 8, 8);
AT(dra_device_sink, device, 16, 8);
AT(dra_device_sink, string_attribute, 24, 8);
AT(dra_device_sink, int_attribute, 32, 8);
AT(dra_device_sink, bool_attribute, 40, 8);
AT(dra_device_sink, version_attribute, 48, 8);
AT(dra_device_sink, capacity, 56, 8);
AT(dra_device_sink, consumes, 64, 8);
AT(dra_device_sink, group, 72, 8);
AT(dra_device_sink, counter, 80, 8);
AT(dra_device_sink, problem, 88, 8);

AT(dra_health_sink, struct_size, 0, 4);
AT(dra_health_sink, context, 8, 8);
AT(dra_health_sink, report, 16, 8);

AT(dra_claimed_device, struct_size, 0, 4);
AT(dra_claimed_device, flags, 4, 4);
AT(dra_claimed_device, hardware_id, 8, 8);
AT(dra_claimed_device, name, 16, 8);
AT(dra_claimed_device, request, 24, 8);
AT(dra_claimed_device, share_id, 32, 8);
AT(dra_claimed_device, parameters, 40, 8);
AT(dra_claimed_device, parameter_count, 48, 8);
AT(dra_claimed_device, share, 56, 8);
AT(dra_claimed_device, share_count, 64, 8);

AT(dra_claim, struct_size, 0, 4);
AT(dra_claim, mode, 4, 4);
AT(dra_claim, holder, 8, 8);
AT(dra_claim, devices, 16, 8);
AT(dra_claim, device_count, 24, 8);

AT(dra_node, struct_size, 0, 4);
AT(dra_node, path, 8, 8);
AT(dra_node, host_path, 16, 8);
AT(dra_node, permissions, 24, 8);

AT(dra_mount, struct_size, 0, 4);
AT(dra_mount, path, 8, 8);
AT(dra_mount, host_path, 16, 8);
AT(dra_mount, options, 24, 8);
AT(dra_mount, type, 32, 8);

AT(dra_hook, struct_size, 0, 4);
AT(dra_hook, timeout_seconds, 4, 4);
AT(dra_hook, stage, 8, 8);
AT(dra_hook, path, 16, 8);
AT(dra_hook, args, 24, 8);
AT(dra_hook, env, 32, 8);

AT(dra_edit_sink, struct_size, 0, 4);
AT(dra_edit_sink, context, 8, 8);
AT(dra_edit_sink, for_device, 16, 8);
AT(dra_edit_sink, for_request, 24, 8);
AT(dra_edit_sink, node, 32, 8);
AT(dra_edit_sink, mount, 40, 8);
AT(dra_edit_sink, env, 48, 8);
AT(dra_edit_sink, hook, 56, 8);
AT(dra_edit_sink, omit_env, 64, 8);

AT(dra_adoption_sink, struct_size, 0, 4);
AT(dra_adoption_sink, context, 8, 8);
AT(dra_adoption_sink, holder, 16, 8);
AT(dra_adoption_sink, device, 24, 8);
AT(dra_adoption_sink, cdi_id, 32, 8);

AT(dra_usage, struct_size, 0, 4);
AT(dra_usage, hardware_id, 8, 8);
AT(dra_usage, holder, 16, 8);
AT(dra_usage, address, 24, 8);

AT(dra_reading, struct_size, 0, 4);
AT(dra_reading, flags, 4, 4);
AT(dra_reading, hardware_id, 8, 8);
AT(dra_reading, name, 16, 8);
AT(dra_reading, unit, 24, 8);
AT(dra_reading, part, 32, 8);
AT(dra_reading, value, 40, 8);

AT(dra_reading_sink, struct_size, 0, 4);
AT(dra_reading_sink, context, 8, 8);
AT(dra_reading_sink, reading, 16, 8);

AT(dra_backend, struct_size, 0, 4);
AT(dra_backend, abi_major, 4, 2);
AT(dra_backend, abi_minor, 6, 2);
AT(dra_backend, describe, 8, 8);
AT(dra_backend, open, 16, 8);
AT(dra_backend, close, 24, 8);
AT(dra_backend, enumerate, 32, 8);
AT(dra_backend, edits, 40, 8);
AT(dra_backend, health, 48, 8);
AT(dra_backend, prepare, 56, 8);
AT(dra_backend, unprepare, 64, 8);
AT(dra_backend, adopt, 72, 8);
AT(dra_backend, telemetry, 80, 8);
AT(dra_backend, labels, 88, 8);
AT(dra_backend, affinity, 96, 8);

/* Added in 1.1. */
PIN(minor_version_never_falls, DRA_ABI_MINOR >= 2);

VALUE(DRA_BACKEND_EXCLUSIVE, 0x2U);
VALUE(DRA_BACKEND_KEEPS_OPEN, 0x4U);
VALUE(DRA_BACKEND_SIMULATED, 0x8U);
VALUE(DRA_DEVICE_MAY_SHARE, 0x4U);
VALUE(DRA_DEVICE_ON_DEMAND, 0x8U);
VALUE(DRA_POLICY_EQUAL_SHARE, 0x1U);
VALUE(DRA_NEEDS_CAPABILITY, 0);
VALUE(DRA_NEEDS_DEVICE, 1);
VALUE(DRA_NEEDS_WRITE, 2);
VALUE(DRA_CLAIMED_UNPREPARED, 0x4U);

AT(dra_host, abi_minor, 112, 4);
AT(dra_host, reserved, 116, 4);
AT(dra_host, restart, 120, 8);

AT(dra_identity, reset_advice, 48, 8);

AT(dra_description_sink, config_kind, 56, 8);
AT(dra_description_sink, yield_to, 64, 8);

AT(dra_device, config_kind, 64, 8);

AT(dra_request_policy, struct_size, 0, 4);
AT(dra_request_policy, flags, 4, 4);
AT(dra_request_policy, default_amount, 8, 8);
AT(dra_request_policy, min, 16, 8);
AT(dra_request_policy, max, 24, 8);
AT(dra_request_policy, step, 32, 8);

AT(dra_device_sink, request_policy, 96, 8);
AT(dra_device_sink, configured_away, 104, 8);
AT(dra_device_sink, needs, 112, 8);

AT(dra_health_sink, notice, 24, 8);

AT(dra_claim, held, 32, 8);
AT(dra_claim, held_count, 40, 8);

AT(dra_node, type, 32, 4);
AT(dra_node, major, 36, 4);
AT(dra_node, minor, 40, 4);
AT(dra_node, mode, 44, 4);
AT(dra_node, uid, 48, 4);
AT(dra_node, gid, 52, 4);

AT(dra_edit_sink, group, 72, 8);

AT(dra_adoption_sink, share, 40, 8);
AT(dra_finding_sink, struct_size, 0, 4);
AT(dra_finding_sink, context, 8, 8);
AT(dra_finding_sink, finding, 16, 8);

AT(dra_backend, reset, 104, 8);
AT(dra_backend, diagnose, 112, 8);

/* Added in 1.2. */
AT(dra_device_sink, await_pci_vendor, 120, 8);

ENDS_WITH(dra_pair, value);
ENDS_WITH(dra_label_sink, label);
ENDS_WITH(dra_host, restart);
ENDS_WITH(dra_identity, reset_advice);
ENDS_WITH(dra_option, help);
ENDS_WITH(dra_description_sink, yield_to);
ENDS_WITH(dra_device, config_kind);
ENDS_WITH(dra_request_policy, step);
ENDS_WITH(dra_device_sink, await_pci_vendor);
ENDS_WITH(dra_health_sink, notice);
ENDS_WITH(dra_claimed_device, share_count);
ENDS_WITH(dra_claim, held_count);
ENDS_WITH(dra_node, gid);
ENDS_WITH(dra_mount, type);
ENDS_WITH(dra_hook, env);
ENDS_WITH(dra_edit_sink, group);
ENDS_WITH(dra_adoption_sink, share);
ENDS_WITH(dra_usage, address);
ENDS_WITH(dra_reading, value);
ENDS_WITH(dra_reading_sink, reading);
ENDS_WITH(dra_finding_sink, finding);
ENDS_WITH(dra_backend, diagnose);
