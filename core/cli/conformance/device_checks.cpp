// Checks the devices and the health that the backend reports.
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/cli/conformance/checks.hpp"
#include "core/devices/inventory/validation.hpp"

namespace polydra::core::conformance {
namespace {

std::string check_enumerate(Session& session, Violations& /*found*/) {
  session.scan = scan_of(session.backend());
  auto valid = validated(session.scan, session.config.host_root, session.settings.shares);
  for (auto& device : valid.devices) {
    if (valid.health[device.hardware_id].health == Health::healthy)
      session.healthy.push_back(std::move(device));
  }
  if (!session.scan.devices.empty()) return counted(session.scan.devices.size(), "device");
  return "no devices; to check more, run this on a machine with the hardware, or give --host-root "
         "a copy of that machine's files";
}

std::string check_devices(Session& session, Violations& found) {
  const auto& scan = session.scan;
  if (scan.devices.empty() && scan.problems.empty()) session.require_devices();
  auto devices = scan.devices;
  for (auto& device : devices) device.policies.clear();  // They have a check of their own.
  found.errors = validated({std::move(devices)}, session.config.host_root).problems;
  // The host process truncates a list that is too long, and reports that as the last problem.
  if (scan.devices.size() == max_devices_per_backend && !scan.problems.empty()) {
    found.error("{}", scan.problems.back());
  } else {
    for (const auto& problem : scan.problems) found.warn("the backend reports: {}", problem);
  }
  std::map<std::string, bool> groups;
  for (const auto& device : scan.devices) {
    if (!device.resource_name.empty() && !is_vendor_key(device.resource_name))
      found.error("the resource_name {} is not like example.com/npu", quote(device.resource_name));
    for (const auto& [name, all_or_nothing] : device.groups) {
      if (groups.emplace(name, all_or_nothing).first->second != all_or_nothing)
        found.error("only some members of the group {} mark it as all-or-nothing", quote(name));
      if (!is_cdi_id("a/a=" + name)) found.warn("the group {} is not a CDI name", quote(name));
    }
  }
  return "the API server would accept the devices unchanged";
}

std::string check_health(Session& session, Violations& found) {
  const auto& scan = session.scan;
  session.backend_with("health");
  if (scan.devices.empty() && scan.health.empty()) session.require_devices();
  const auto devices = by_hardware_id(scan);
  for (const auto& [id, report] : scan.health) {
    if (!devices.contains(id)) {
      found.error("health reports on {}, which enumerate did not list", quote(id));
    } else if (report.health != Health::healthy && report.reason.empty()) {
      found.error("device {} is {} without a reason", quote(id), to_string(report.health));
    }
  }
  return fmt::format("{} of {} healthy", session.healthy.size(), scan.devices.size());
}

std::string difference_between(const Device& first, const Device& later) {
  if (first.name != later.name)
    return fmt::format("its name, from {} to {}", quote(first.name), quote(later.name));
  for (const auto& [name, value] : first.attributes) {
    const auto other = later.attributes.find(name);
    if (other == later.attributes.end() || other->second != value)
      return "its attribute " + quote(name);
  }
  return first.attributes != later.attributes   ? "its set of attributes"
         : first.capacities != later.capacities ? "its capacities"
         : first.consumes != later.consumes     ? "the counters that it consumes"
         : first.groups != later.groups         ? "its groups"
                                                : "its dra_device";
}

void compare_scans(const Scan& first, const Scan& later, Violations& found) {
  auto remaining = by_hardware_id(later);
  for (const auto& [id, device] : by_hardware_id(first)) {
    const auto other = remaining.extract(id);
    if (!other) {
      found.error("device {} is no longer listed", quote(id));
    } else if (*other.mapped() != *device) {
      found.error("device {} has changed {}", quote(id),
                  difference_between(*device, *other.mapped()));
    }
  }
  for (const auto& entry : remaining) found.error("device {} is new", quote(entry.first));
  if (first.counters != later.counters) found.error("the totals of the counters have changed");
}

std::string check_stable(Session& session, Violations& found) {
  for (int round = 0; round < 3; ++round)
    compare_scans(session.scan, scan_of(session.backend()), found);
  return "three more calls list the same devices";
}

std::string check_second_process(Session& session, Violations& found) {
  session.backend();  // The first process must be running at the same time.
  compare_scans(session.scan, session.start_second(session.config.host_root).scan, found);
  return "a second process lists the same devices";
}

std::string check_no_hardware(Session& session, Violations& /*found*/) {
  const auto count = session.start_second(session.empty_root()).scan.devices.size();
  return "with an empty host_root the backend " +
         (count == 0 ? "lists nothing" : "still lists " + counted(count, "device"));
}

}  // namespace

std::vector<Check> device_checks() {
  return {
      {"enumerate", check_enumerate,
       "enumerate lists the devices present now, and health follows it. One broken device need "
       "not fail either call.",
       "Return DRA_OK when there are no devices, and pass hardware that cannot be identified to "
       "the sink's problem.",
       true},
      {"devices", check_devices,
       "Each device has a unique hardware_id and a DNS label for a name. It has up to 32 "
       "attributes and capacities, named by identifiers of up to 32 bytes, with text of up to 64 "
       "bytes and semantic versions. The agent corrects or drops anything else.",
       "Give these values in their final form, so that users' selectors match what you document."},
      {"health", check_health,
       "health reports on the devices that the last enumerate listed, by hardware_id. The reason "
       "is all that an operator sees.",
       "Pass the hardware_id, not the name, and a reason with all but DRA_HEALTHY. Leave out a "
       "device that is gone: the agent notices."},
      {"stable", check_stable,
       "While the hardware stays the same, so does enumerate's answer. Each change is a write to "
       "the API server, and a new hardware_id is a new device.",
       "Keep times, counts and readings out of ids, names and attributes; they belong in "
       "telemetry."},
      {"second-process", check_second_process,
       "A hardware_id is the same after restarts and reboots. While one agent replaces another, "
       "two processes run the backend on the same hardware.",
       "Derive ids from a serial number or a PCI address, and hold no exclusive lock between "
       "calls."},
      {"no-hardware", check_no_hardware,
       "Finding no hardware is not a failure: one agent, with all of its backends, runs on every "
       "node.",
       "Where a directory under host_root is missing, list nothing and return DRA_OK."},
  };
}

}  // namespace polydra::core::conformance
