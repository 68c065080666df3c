#include "core/status/report/assembly.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

using HoldersByDevice = std::map<std::string, std::vector<Holder>>;

void add_once(std::vector<Holder>& holders, Holder holder) {
  if (std::ranges::count(holders, holder) == 0) holders.push_back(std::move(holder));
}

// The kubelet lists a whole claim for a container that names only one of its requests.
bool is_given(const HeldDevice& device, const Assignment& given, const ClaimUsers& users) {
  if (std::ranges::count(device.allocated_names(), given.device) == 0) return false;
  const auto user = users.find(given.pod);
  if (device.request.empty() || user == users.end()) return true;
  const auto named = user->second.find(given.container);
  return named == user->second.end() || named->second.contains(device.request) ||
         named->second.contains(device.request.substr(0, device.request.find('/')));
}

Amounts share_of(const HeldDevice& device) {
  Amounts amounts;
  if (device.admin) return amounts;
  for (const auto& [name, text] : device.share) {
    if (const auto amount = parse_int(text)) amounts[name] = *amount;
  }
  return amounts;
}

Amounts replica_share(const Device& device) {
  Amounts amounts;
  for (const auto& [name, policy] : device.policies) amounts[name] = policy.default_amount;
  return amounts;
}

Amounts shares_held_in(const std::vector<Record>& records) {
  Amounts held;
  for (const auto& record : records) {
    for (const auto& device : record.devices) {
      if (!device.admin && !device.share_id.empty() && record.phase != Phase::released)
        held[device.name] += shares_taken(device);
    }
  }
  return held;
}

// The kubelet's list lags behind and leaves out init containers, so the claim's users are added.
void add_holders(HoldersByDevice& holders, const Record& record, const UsersByClaim& known_users,
                 const std::multimap<std::string, const Assignment*>& by_claim) {
  const auto& claim = record.claim;
  const auto [first, last] = by_claim.equal_range(claim.label());
  ClaimUsers users;
  if (const auto known = known_users.find(claim.uid); known != known_users.end()) {
    users = known->second;
  } else if (first == last) {
    for (const auto& pod : record.pods) users.try_emplace(pod);
  }
  for (const auto& device : record.devices) {
    const auto add = [&](const std::string& pod, const std::string& container) {
      add_once(holders[device.name],
               {claim.namespace_name, pod, container, claim.name.empty() ? claim.uid : claim.name,
                device.admin, "", false, share_of(device)});
    };
    std::set<std::string> listed;
    for (auto entry = first; entry != last; ++entry) {
      const auto& given = *entry->second;
      if (!is_given(device, given, users)) continue;
      add(given.pod, given.container);
      listed.insert(given.pod);
    }
    for (const auto& user : users) {
      if (!listed.contains(user.first)) add(user.first, "");
    }
    if (listed.empty() && users.empty()) add("", "");
  }
}

/// Gives each primary device the holders of the secondary ones that share a counter with it.
void add_indirect_holders(HoldersByDevice& holders, const Snapshot& snapshot) {
  std::map<std::string, std::vector<Holder>> by_counter;
  for (const auto& known : snapshot.devices) {
    if (!known.device.secondary) continue;
    for (auto holder : holders[known.device.name]) {
      holder.via = known.device.name;
      for (const auto& use : known.device.consumes) by_counter[use.first].push_back(holder);
    }
  }
  for (const auto& known : snapshot.devices) {
    if (known.device.secondary) continue;
    for (const auto& use : known.device.consumes) {
      for (const auto& holder : by_counter[use.first]) add_once(holders[known.device.name], holder);
    }
  }
}

// A device plugin's records have no claim's name, which is all that would tell their holders apart.
bool is_granted(const HeldDevice& device, const Holder& holder, const DriverFacts& facts) {
  return device.replicas.empty() || !holder.claim.empty() ||
         std::ranges::any_of(facts.assignments, [&](const Assignment& given) {
           return given.namespace_name == holder.namespace_name && given.pod == holder.pod &&
                  std::ranges::count(device.replicas, given.device) > 0;
         });
}

ClaimReport report_on(const Record& record, const DriverFacts& facts, HoldersByDevice& holders) {
  ClaimReport claim{facts.backend,
                    facts.driver,
                    record.claim.uid,
                    record.claim.namespace_name,
                    record.claim.name,
                    record.phase == Phase::prepared   ? "prepared"
                    : record.phase == Phase::reserved ? "preparing"
                                                      : "releasing"};
  std::set<std::string> pods;
  for (const auto& device : record.devices) {
    claim.devices.push_back(device.name);
    for (const auto& holder : holders[device.name]) {
      if (holder.claim != record.claim.name || holder.pod.empty() ||
          !is_granted(device, holder, facts))
        continue;
      if (claim.name.empty()) claim.namespace_name = holder.namespace_name;
      if (claim.namespace_name == holder.namespace_name) pods.insert(holder.pod);
    }
  }
  claim.pods = {pods.begin(), pods.end()};
  return claim;
}

// The devices of a failing claim stay allocated for as long as the claim's pods exist.
void add_stranded_holders(NodeReport& report, const Claim& claim, const std::string& driver) {
  for (auto& one : report.devices) {
    const auto is_this_one = [&](const AllocatedDevice& allocated) {
      return !allocated.admin && allocated.driver == driver && one.driver == driver &&
             allocated.pool == report.node_name && stands_for(allocated.device, one.device.name);
    };
    if (std::ranges::none_of(claim.devices, is_this_one)) continue;
    for (const auto& pod : claim.pods) {
      add_once(one.holders, {.namespace_name = printable(claim.ref.namespace_name),
                             .pod = printable(pod),
                             .claim = printable(claim.ref.name),
                             .stranded = true});
    }
  }
}

}  // namespace

HoldersByDevice holders_of(const DriverFacts& facts) {
  HoldersByDevice holders;
  std::multimap<std::string, const Assignment*> by_claim;
  for (const auto& given : facts.assignments) {
    const auto* known = given.claim.empty() ? facts.snapshot.find_offered(given.device) : nullptr;
    if (!given.claim.empty() && given.provider == facts.driver) {
      by_claim.emplace(given.namespace_name + "/" + given.claim, &given);
    } else if (known != nullptr &&
               given.provider == resource_name_of(known->device, facts.resource_name)) {
      const auto& device = known->device;
      add_once(holders[device.name],
               {.namespace_name = given.namespace_name,
                .pod = given.pod,
                .container = given.container,
                .share = given.device == device.name ? Amounts() : replica_share(device)});
    }
  }
  for (const auto& record : facts.records) {
    if (record.phase != Phase::released && !is_device_plugin_holder(record.claim.uid)) {
      add_holders(holders, record, facts.users, by_claim);
    }
  }
  return holders;
}

void add_driver(NodeReport& report, const DriverFacts& facts) {
  auto holders = holders_of(facts);
  std::map<std::string, std::vector<Reading>> readings;
  for (const auto& reading : facts.readings) readings[reading.hardware_id].push_back(reading);
  for (const auto& record : facts.records)
    report.claims.push_back(report_on(record, facts, holders));
  if (!facts.snapshot.offered) return;
  add_indirect_holders(holders, facts.snapshot);
  auto shares_held = shares_held_in(facts.records);
  auto chips = facts.snapshot.chips_by_secondary();
  for (const auto& known : facts.snapshot.devices) {
    const auto& device = known.device;
    const auto* cordon = facts.snapshot.cordon_of(device);
    report.devices.push_back(
        {facts.backend, facts.driver, device, numa_node_of(device), known.present,
         facts.snapshot.is_excluded(device), known.health, holders[device.name],
         known.present ? readings[device.hardware_id] : std::vector<Reading>(),
         facts.snapshot.notices_of(device), shares_held[device.name], known.since,
         cordon != nullptr ? std::optional(*cordon) : std::nullopt, chips[device.name]});
  }
}

void add_failures(NodeReport& report, const DriverFacts& facts,
                  const std::vector<Failure>& failures, const TextMap& cleanups) {
  const auto entry_for = [&](const std::string& uid) {
    return std::ranges::find_if(report.claims, [&](const ClaimReport& claim) {
      return claim.uid == uid && claim.driver == facts.driver;
    });
  };
  for (const auto& [uid, cause] : cleanups) {
    if (const auto entry = entry_for(uid); entry != report.claims.end())
      entry->problem = printable(cause);
  }
  for (const auto& [claim, cause, time] : failures) {
    auto entry = entry_for(claim.ref.uid);
    if (entry == report.claims.end()) {
      entry = report.claims.insert(
          entry, {facts.backend, facts.driver, printable(claim.ref.uid),
                  printable(claim.ref.namespace_name), printable(claim.ref.name)});
      if (!is_device_plugin_holder(claim.ref.uid)) {
        entry->pods = claim.pods;
        add_stranded_holders(report, claim, facts.driver);
      }
      for (const auto& device : claim.devices) {
        if (device.driver == facts.driver) entry->devices.push_back(printable(device.device));
      }
    }
    entry->state = "failing";
    entry->problem = printable(cause);
  }
}

}  // namespace polydra::core
