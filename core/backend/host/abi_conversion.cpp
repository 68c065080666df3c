#include "core/backend/host/abi_conversion.hpp"

namespace polydra::core {
namespace {

Option to_option(const dra_option* given) {
  const auto raw = full_size(given);
  const bool known_type = raw.type >= DRA_TYPE_STRING && raw.type <= DRA_TYPE_LIST;
  return {owned(raw.name), known_type ? static_cast<OptionType>(raw.type) : OptionType::string,
          raw.default_value != nullptr ? std::optional(owned(raw.default_value)) : std::nullopt,
          owned(raw.help)};
}

Health to_health(std::int32_t code) {
  if (code == DRA_HEALTHY) return Health::healthy;
  if (code == DRA_DEGRADED) return Health::degraded;
  return code == DRA_UNHEALTHY ? Health::unhealthy : Health::unknown;
}

Device& latest_device(const dra_device_sink* out) {
  auto& collector = owner_of<DeviceCollector>(out);
  auto& devices = collector.scan.devices;
  return devices.empty() || collector.started > devices.size() ? collector.discarded
                                                               : devices.back();
}

void add_device(const dra_device_sink* out, const dra_device* given) {
  auto& collector = owner_of<DeviceCollector>(out);
  if (++collector.started > max_devices_per_backend) return;
  const auto raw = full_size(given);
  collector.scan.devices.push_back({.hardware_id = owned(raw.hardware_id),
                                    .name = owned(raw.name),
                                    .model = owned(raw.model),
                                    .pci_address = owned(raw.pci_address),
                                    .driver_version = owned(raw.driver_version),
                                    .firmware_version = owned(raw.firmware_version),
                                    .resource_name = owned(raw.resource_name),
                                    .secondary = (raw.flags & DRA_DEVICE_SECONDARY) != 0,
                                    .shareable = (raw.flags & DRA_DEVICE_SHAREABLE) != 0,
                                    .may_share = (raw.flags & DRA_DEVICE_MAY_SHARE) != 0,
                                    .on_demand = (raw.flags & DRA_DEVICE_ON_DEMAND) != 0,
                                    .config_kind = owned(raw.config_kind)});
}

void add_policy(const dra_device_sink* out, const char* capacity, const dra_request_policy* given) {
  const auto raw = full_size(given);
  latest_device(out).policies[owned(capacity)] = {raw.default_amount, raw.min, raw.max, raw.step,
                                                  (raw.flags & DRA_POLICY_EQUAL_SHARE) != 0};
}

// A kind of access from a later ABI cannot be checked.
void add_need(const dra_device_sink* out, std::int32_t access, const char* what,
              const char* purpose) {
  if (access < DRA_NEEDS_CAPABILITY || access > DRA_NEEDS_WRITE) return;
  owner_of<DeviceCollector>(out).scan.needs.push_back(
      {static_cast<Need::Access>(access), owned(what), owned(purpose)});
}

void add_attribute(const dra_device_sink* out, const char* name, Attribute::Type type,
                   const char* text) {
  if (text != nullptr) latest_device(out).attributes[owned(name)] = {type, text};
}

std::string counter_key(const char* set, const char* counter) {
  return owned(set) + "/" + owned(counter);
}

void select(const dra_edit_sink* out, Edits* edits, const char* misuse) {
  auto& collector = owner_of<EditCollector>(out);
  collector.current = edits;
  if (edits == nullptr && collector.misuse.empty()) collector.misuse = misuse;
}

Edits& current_edits(const dra_edit_sink* out) {
  auto& collector = owner_of<EditCollector>(out);
  select(out, collector.current, "gave an edit before for_device or for_request");
  return collector.current != nullptr ? *collector.current : collector.discarded;
}

std::vector<std::string> null_ended(const char* const* texts) {
  std::vector<std::string> copies;
  for (; texts != nullptr && *texts != nullptr; ++texts) copies.emplace_back(*texts);
  return copies;
}

}  // namespace

dra_description_sink sink_into(Description& description) {
  using Out = const dra_description_sink*;
  return {
      .struct_size = sizeof(dra_description_sink),
      .context = &description,
      .identity =
          [](Out out, const dra_identity* given) {
            const auto raw = full_size(given);
            auto& into = owner_of<Description>(out);
            into.driver_name = owned(raw.driver_name);
            into.version = owned(raw.version);
            into.cdi_kind = owned(raw.cdi_kind);
            into.resource_name = owned(raw.resource_name);
            into.concurrent = (raw.flags & DRA_BACKEND_CONCURRENT) != 0;
            into.poll_ms = raw.poll_ms;
            into.exclusive = (raw.flags & DRA_BACKEND_EXCLUSIVE) != 0;
            into.keeps_open = (raw.flags & DRA_BACKEND_KEEPS_OPEN) != 0;
            into.simulated = (raw.flags & DRA_BACKEND_SIMULATED) != 0;
            into.reset_advice = owned(raw.reset_advice);
          },
      .setting =
          [](Out out, const dra_option* option) {
            owner_of<Description>(out).settings.push_back(to_option(option));
          },
      .parameter =
          [](Out out, const dra_option* option) {
            owner_of<Description>(out).parameters.push_back(to_option(option));
          },
      .pci_id =
          [](Out out, std::uint16_t vendor, std::uint16_t device) {
            owner_of<Description>(out).pci_ids.push_back({vendor, device});
          },
      .config_kind =
          [](Out out, const char* api_version, const char* kind) {
            owner_of<Description>(out).kinds.push_back({owned(api_version), owned(kind)});
          },
      .yield_to =
          [](Out out, const char* resource_name) {
            owner_of<Description>(out).yields_to.push_back(owned(resource_name));
          },
  };
}

dra_device_sink sink_into(DeviceCollector& collector) {
  using Out = const dra_device_sink*;
  using Type = Attribute::Type;
  return {
      .struct_size = sizeof(dra_device_sink),
      .context = &collector,
      .device = add_device,
      .string_attribute = [](Out out, const char* name,
                             const char* value) { add_attribute(out, name, Type::string, value); },
      .int_attribute =
          [](Out out, const char* name, std::int64_t value) {
            add_attribute(out, name, Type::integer, std::to_string(value).c_str());
          },
      .bool_attribute =
          [](Out out, const char* name, std::int32_t value) {
            add_attribute(out, name, Type::boolean, value != 0 ? "true" : "false");
          },
      .version_attribute =
          [](Out out, const char* name, const char* value) {
            add_attribute(out, name, Type::version, value);
          },
      .capacity = [](Out out, const char* name,
                     std::int64_t value) { latest_device(out).capacities[owned(name)] = value; },
      .consumes =
          [](Out out, const char* set, const char* counter, std::int64_t amount) {
            latest_device(out).consumes[counter_key(set, counter)] = amount;
          },
      .group =
          [](Out out, const char* name, std::uint32_t flags) {
            latest_device(out).groups[owned(name)] = (flags & DRA_GROUP_ALL_OR_NOTHING) != 0;
          },
      .counter =
          [](Out out, const char* set, const char* counter, std::int64_t total) {
            owner_of<DeviceCollector>(out).scan.counters[counter_key(set, counter)] = total;
          },
      .problem =
          [](Out out, const char* message) {
            owner_of<DeviceCollector>(out).scan.problems.push_back(owned(message));
          },
      .request_policy = add_policy,
      .configured_away =
          [](Out out, const char* pattern) {
            owner_of<DeviceCollector>(out).scan.configured_away.push_back(owned(pattern));
          },
      .needs = add_need,
      .await_pci_vendor =
          [](Out out, std::uint16_t vendor) {
            owner_of<DeviceCollector>(out).awaited_vendors.insert(vendor);
          },
  };
}

dra_health_sink health_sink_into(Scan& scan) {
  using Out = const dra_health_sink*;
  return {
      .struct_size = sizeof(dra_health_sink),
      .context = &scan,
      .report =
          [](Out out, const char* id, std::int32_t code, const char* reason) {
            auto& report = owner_of<Scan>(out).health[owned(id)];
            if (to_health(code) > report.health) report = {to_health(code), owned(reason)};
          },
      .notice =
          [](Out out, const char* id, const char* name, const char* value, const char* reason) {
            owner_of<Scan>(out).notices[owned(id)][owned(name)] = {owned(value), owned(reason)};
          },
  };
}

dra_edit_sink sink_into(EditCollector& collector) {
  using Out = const dra_edit_sink*;
  return {
      .struct_size = sizeof(dra_edit_sink),
      .context = &collector,
      .for_device =
          [](Out out, std::size_t index) {
            auto& devices = owner_of<EditCollector>(out).edits.devices;
            select(out, index < devices.size() ? &devices[index] : nullptr,
                   "called for_device with an index that is not in the claim");
          },
      .for_request =
          [](Out out, const char* name) {
            auto& requests = owner_of<EditCollector>(out).edits.requests;
            const auto found = requests.find(owned(name));
            select(out, found != requests.end() ? &found->second : nullptr,
                   "called for_request with a name that is not in the claim");
          },
      .node =
          [](Out out, const dra_node* given) {
            const auto raw = full_size(given);
            current_edits(out).nodes.push_back({owned(raw.path), owned(raw.host_path),
                                                owned(raw.permissions), raw.type, raw.major,
                                                raw.minor, raw.mode, raw.uid, raw.gid});
          },
      .mount =
          [](Out out, const dra_mount* given) {
            const auto raw = full_size(given);
            current_edits(out).mounts.push_back(
                {owned(raw.path), owned(raw.host_path), owned(raw.options), owned(raw.type)});
          },
      .env = [](Out out, const char* name,
                const char* value) { current_edits(out).env[owned(name)] = owned(value); },
      .hook =
          [](Out out, const dra_hook* given) {
            const auto raw = full_size(given);
            current_edits(out).hooks.push_back({owned(raw.stage), owned(raw.path),
                                                null_ended(raw.args), null_ended(raw.env),
                                                raw.timeout_seconds});
          },
      .omit_env = [](Out out,
                     const char* name) { current_edits(out).omitted_env.push_back(owned(name)); },
      .group = [](Out out, std::uint32_t gid) { current_edits(out).groups.insert(gid); },
  };
}

dra_adoption_sink sink_into(std::vector<ClaimDevices>& holdings) {
  using Out = const dra_adoption_sink*;
  using Adopted = std::vector<ClaimDevices>;
  return {
      .struct_size = sizeof(dra_adoption_sink),
      .context = &holdings,
      .holder = [](Out out,
                   const char* holder) { owner_of<Adopted>(out).push_back({owned(holder)}); },
      .device =
          [](Out out, const char* name, const char* request, std::uint32_t flags) {
            auto& all = owner_of<Adopted>(out);
            if (all.empty()) return;
            all.back().devices.push_back({.name = owned(name),
                                          .request = owned(request),
                                          .admin = (flags & DRA_CLAIMED_ADMIN) != 0});
          },
      .cdi_id =
          [](Out out, const char* id, const char* file_name, std::uint32_t flags) {
            auto& all = owner_of<Adopted>(out);
            if (all.empty() || all.back().devices.empty()) return;
            all.back().devices.back().adopted_ids.push_back(
                {owned(id), owned(file_name), (flags & DRA_CDI_ID_SHARED) != 0});
          },
      .share =
          [](Out out, const char* share_id) {
            auto& all = owner_of<Adopted>(out);
            if (all.empty() || all.back().devices.empty()) return;
            all.back().devices.back().share_id =
                owned(share_id).empty() ? unknown_share_id : share_id;
          },
  };
}

dra_reading_sink sink_into(std::vector<Reading>& readings) {
  return {sizeof(dra_reading_sink), &readings,
          [](const dra_reading_sink* out, const dra_reading* given) {
            const auto raw = full_size(given);
            owner_of<std::vector<Reading>>(out).push_back(
                {owned(raw.hardware_id), owned(raw.name), owned(raw.unit), owned(raw.part),
                 raw.value, (raw.flags & DRA_READING_COUNTER) != 0});
          }};
}

dra_label_sink sink_into(TextMap& labels) {
  return {sizeof(dra_label_sink), &labels,
          [](const dra_label_sink* out, const char* key, const char* value) {
            owner_of<TextMap>(out)[owned(key)] = owned(value);
          }};
}

dra_finding_sink sink_into(std::vector<Diagnosis>& findings) {
  return {
      sizeof(dra_finding_sink), &findings,
      [](const dra_finding_sink* out, std::int32_t level, const char* summary, const char* fix) {
        owner_of<std::vector<Diagnosis>>(out).push_back({level, owned(summary), owned(fix)});
      }};
}

}  // namespace polydra::core
