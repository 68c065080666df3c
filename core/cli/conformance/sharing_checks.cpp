// Checks how devices overlap and are shared: counters, request policies and the exclusive flag.
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/cli/conformance/checks.hpp"
#include "core/devices/inventory/sharing.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/devices/publish/desired_slices.hpp"

namespace polydra::core::conformance {
namespace {

void validate_consumption(const Device& device, const Amounts& totals, Violations& found) {
  for (const auto& [key, amount] : device.consumes) {
    const auto parts = split(key, '/');
    if (parts.size() != 2 || !is_dns_label(parts[0]) || !is_dns_label(parts[1]))
      found.error("the set and the name of the counter {} are not two DNS labels", quote(key));
    if (const auto total = counter_total(totals, key); amount < 1 || amount > total) {
      found.error("device {} consumes {} of the counter {}, whose total is {}",
                  quote(device.hardware_id), amount, quote(key), total);
    }
  }
}

void validate_secondary_devices(const Session& session, Violations& found) {
  std::set<std::string> of_primary;
  // A chip may be listed only as partitions, as it is while its mode cannot change.
  std::set<std::string> may_be_whole{""};
  for (const auto& device : session.scan.devices) {
    if (device.secondary) continue;
    for (const auto& use : device.consumes) of_primary.insert(use.first);
    if (device.consumes.empty()) may_be_whole.insert(device.pci_address);
  }
  const auto is_of_primary = [&](const auto& use) { return of_primary.contains(use.first); };
  // An unhealthy secondary device needs no counter, because its taint prevents allocation.
  for (const auto& device : session.scan.devices) {
    const auto health = session.scan.health.find(device.hardware_id);
    if (!device.secondary ||
        (health != session.scan.health.end() && health->second.health != Health::healthy)) {
      continue;
    }
    const auto id = quote(device.hardware_id);
    if (device.consumes.empty()) {
      found.error("device {} is secondary but consumes no counter, so it is never offered", id);
    } else if (std::ranges::none_of(device.consumes, is_of_primary) &&
               (!device.on_demand || may_be_whole.contains(device.pci_address))) {
      session.faults_since_1_1(found).push_back(fmt::format(
          "device {} is secondary but shares no counter with a primary device, so nothing keeps "
          "it from being given out beside its whole chip",
          id));
    }
  }
}

void validate_slice_limits(const Scan& valid, Violations& found) {
  std::vector<CandidateDevice> candidates;
  candidates.reserve(valid.devices.size());
  for (const auto& device : valid.devices)
    candidates.push_back({{.name = device.name, .consumes = device.consumes}, device.secondary});
  for (const auto& [layout, releases] : {std::pair(CounterLayout::with_devices, "up to 1.34"),
                                         std::pair(CounterLayout::own_slices, "from 1.35")}) {
    std::vector<std::string> warnings;
    pack_into_slices(candidates, valid.counters, layout, warnings);
    for (const auto& text : warnings) found.warn("on Kubernetes {}, {}", releases, text);
  }
}

std::string check_counters(Session& session, Violations& found) {
  const auto& scan = session.scan;
  if (scan.devices.empty()) session.require_devices();
  validate_secondary_devices(session, found);
  Amounts consumed;
  for (const auto& device : scan.devices) {
    validate_consumption(device, scan.counters, found);
    consumed.insert(device.consumes.begin(), device.consumes.end());
  }
  for (const auto& total : scan.counters) {
    if (!consumed.contains(total.first))
      found.warn("the counter {} has a total, but no device consumes it", quote(total.first));
  }
  validate_slice_limits(validated(scan, session.config.host_root), found);
  if (consumed.empty()) return "no device overlaps another";
  return fmt::format("{} in {}, within the API's limits", counted(consumed.size(), "counter"),
                     counted(by_set(consumed).size(), "set"));
}

void validate_policies(const Device& given, std::int64_t shares, Violations& found) {
  const auto id = quote(given.hardware_id);
  if (!given.shareable && !given.may_share)
    found.warn("device {} has a request policy, but can never be shared", id);
  auto device = given;
  std::vector<std::string> without;
  apply_shares(device, 0, without);
  for (const auto& problem : without) found.error("{}", problem);

  device = given;
  std::vector<std::string> with;
  apply_shares(device, shares, with);
  for (const auto& problem : with) {
    if (std::ranges::count(without, problem) == 0)
      found.error("with shares = {}, {}", shares, problem);
  }
  for (const auto& [name, policy] : device.policies) {
    if (device.shares == 0 || policy.default_amount <= device.capacities.at(name) / shares)
      continue;
    found.warn("with shares = {0}, the {1} of device {2} is too small for {0} default requests",
               shares, quote(name), id);
  }
}

std::string check_request_policies(Session& session, Violations& found) {
  const auto shares = session.shares_to_try();
  std::size_t count = 0;
  for (const auto& device : session.scan.devices) {
    if (device.policies.empty()) continue;
    ++count;
    validate_policies(device, shares, found);
  }
  if (count == 0) throw Skipped("no device has a request policy");
  return fmt::format("the API server would accept those of {}{}", counted(count, "device"),
                     shares == 0 ? "" : fmt::format(", also with shares = {}", shares));
}

std::string check_exclusive(Session& session, Violations& found) {
  if (!session.description.exclusive)
    throw Skipped("the backend does not set DRA_BACKEND_EXCLUSIVE");
  if (session.scan.devices.empty()) session.require_devices();
  for (const auto& device : session.scan.devices) {
    if (!device.shareable && !device.may_share) continue;
    found.error("the backend is exclusive, but device {} has {}", quote(device.hardware_id),
                device.shareable ? "DRA_DEVICE_SHAREABLE" : "DRA_DEVICE_MAY_SHARE");
  }
  return "no device can be shared";
}

}  // namespace

std::vector<Check> sharing_checks() {
  return {
      {"counters", check_counters,
       "Devices that overlap consume the same counter, each from 1 up to its total. A secondary "
       "device is another way to hand out the hardware of a primary device, and consumes that "
       "one's counters. Only primary devices are offered where counters cannot be published.",
       "Give each part of a chip a counter, in a set named after the chip, and have every device "
       "consume the parts that it covers. List a partition without its whole chip as primary."},
      {"request-policies", check_request_policies,
       "A request policy is for a capacity of a device that can be shared. Its default lies from "
       "min to max, and both the default and max are a whole number of steps from min. The agent "
       "leaves out any other, and a request may then take the whole capacity.",
       "Correct the dra_request_policy. With DRA_POLICY_EQUAL_SHARE, a DRA_DEVICE_SHAREABLE still "
       "needs a default_amount for when shares is not set."},
      {"exclusive", check_exclusive,
       "DRA_BACKEND_EXCLUSIVE says that no device can ever be shared, and the agent then refuses "
       "the setting shares.",
       "Leave out either that flag or the device's."},
  };
}

}  // namespace polydra::core::conformance
