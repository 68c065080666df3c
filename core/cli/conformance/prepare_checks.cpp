// The checks with side effects. They go through the agent's own prepare and unprepare. After a call
// has failed the devices' state is unknown, so such a check ends there.
#include <csignal>

#include "core/base/text.hpp"
#include "core/claims/prepare/plan.hpp"
#include "core/cli/conformance/checks.hpp"

namespace polydra::core::conformance {
namespace {

// A real prepare may take many seconds, so only a few devices are tried.
constexpr std::size_t most_claims = 8;
constexpr std::size_t most_pairs = 24;

using Devices = std::vector<Device>;

/// Throws the work's failure again, after `failure`, which says what was being tried.
template <class Work>
auto failing_as(const std::string& failure, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error("{}: {}", failure, error.what());
  }
}

std::string label_of(const Devices& devices) {
  return devices[0].name +
         (devices.size() == 1 ? "" : " with " + counted(devices.size() - 1, "other device"));
}

/// Devices that agree in this are taken to behave alike.
std::string shape_of(const Device& device) {
  std::multiset<std::int64_t> amounts;
  for (const auto& use : device.consumes) amounts.insert(use.second);
  auto shape = fmt::format("{} {} {} {} {}", device.model, device.resource_name, device.config_kind,
                           device.secondary, device.on_demand);
  for (const auto amount : amounts) shape += fmt::format(" {}", amount);
  for (const auto& [name, size] : device.capacities) shape += fmt::format(" {}={}", name, size);
  return shape;
}

bool counters_allow(const Snapshot& snapshot, const std::vector<const Device*>& devices) {
  Amounts left;
  for (const auto* device : devices) {
    for (const auto& [key, amount] : device->consumes) {
      auto& rest = left.try_emplace(key, counter_total(snapshot.counters, key)).first->second;
      if (amount > rest) return false;
      rest -= amount;
    }
  }
  return true;
}

/// The devices that the scheduler could give to a new claim now.
Devices free_devices(ScratchAgent& agent) {
  Devices devices;
  const auto snapshot = agent.snapshot();
  for (const auto& known : snapshot->devices) {
    if (known.health.health == Health::healthy && !snapshot->is_excluded(known.device) &&
        !agent.other_holder(known.device)) {
      devices.push_back(known.device);
    }
  }
  if (devices.empty()) throw Skipped("every device is in use, excluded or not healthy");
  return devices;
}

/// Whether a claim for these devices would get as far as prepare. A backend may refuse any set.
bool can_be_claimed(const Session& session, ScratchAgent& agent, const Devices& devices) {
  const auto snapshot = agent.snapshot();
  std::vector<std::string> names;
  std::vector<const Device*> pointers;
  for (const auto& device : devices) {
    names.push_back(device.name);
    pointers.push_back(&device);
  }
  if (snapshot->split_group(names) || !counters_allow(*snapshot, pointers)) return false;
  auto& backend = agent.backend()->unrecorded();
  return !refusal_of(backend, [&] { backend.edits(session.claim_for(devices, Mode::dra)); });
}

/// The sets to try for a device: itself, each of its groups, and all primary devices.
std::vector<Devices> sets_with(const Device& device, const Devices& free) {
  std::vector<Devices> sets{{device}};
  const auto add_set = [&](const auto& is_member) {
    std::ranges::copy_if(free, std::back_inserter(sets.emplace_back()), is_member);
  };
  for (const auto& group : device.groups)
    add_set([&](const Device& other) { return other.groups.contains(group.first); });
  if (!device.secondary) add_set([](const Device& other) { return !other.secondary; });
  std::ranges::stable_sort(sets, {}, [](const Devices& set) { return set.size(); });
  return sets;
}

/// For each shape among the devices, the smallest set with such a device that can be claimed.
std::vector<Devices> one_claim_per_shape(const Session& session, ScratchAgent& agent,
                                         const Devices& free) {
  std::vector<Devices> claims;
  std::set<std::string> covered;
  for (const auto& device : free) {
    if (claims.size() == most_claims || covered.contains(shape_of(device))) continue;
    for (auto& set : sets_with(device, free)) {
      if (!can_be_claimed(session, agent, set)) continue;
      covered.insert(shape_of(device));
      claims.push_back(std::move(set));
      break;
    }
  }
  if (claims.empty()) throw Skipped("the backend's edits accepts no claim for the free devices");
  return claims;
}

/// What edits gives without DRA_CLAIMED_UNPREPARED; nothing if it refuses.
std::optional<ClaimEdits> edits_unless_refused(ScratchAgent& agent, const Record& record) {
  std::optional<ClaimEdits> edits;
  refusal_of(agent.backend()->unrecorded(), [&] { edits = agent.edits(record); });
  return edits;
}

/// A prepared claim, with the edits that its container has got.
struct Holder {
  std::string label;
  Record record;
  ClaimEdits edits;
  /// Its prepare has made a device that did not exist.
  bool has_made_it = false;
};

/// The agent may scan at any time, and ask for edits after that.
ClaimEdits edits_after_scan(ScratchAgent& agent, const Record& record, const std::string& when) {
  return failing_as(when, [&] {
    agent.scan();
    return agent.edits(record);
  });
}

Holder hold(ScratchAgent& agent, const Claim& claim, const std::string& label,
            const std::string& beside = "") {
  const auto planned = agent.plan(claim);
  const bool makes_it = std::ranges::any_of(planned.devices, &HeldDevice::on_demand) &&
                        !edits_unless_refused(agent, planned);
  auto record =
      failing_as(label + " cannot be prepared" + beside, [&] { return agent.prepare(claim); });
  auto edits = edits_after_scan(agent, record, "after prepare of " + label + beside);
  return {label, std::move(record), std::move(edits), makes_it};
}

void let_go(ScratchAgent& agent, const Holder& holder) {
  failing_as(holder.label + " cannot be unprepared", [&] { agent.unprepare(holder.record); });
}

void require_undisturbed(ScratchAgent& agent, const Holder& holder, const std::string& when) {
  if (edits_after_scan(agent, holder.record, when + ", " + holder.label + " is lost") !=
      holder.edits)
    throw Error("{}, the edits for {} have changed", when, holder.label);
}

/// For when every holder is gone.
void require_removed(ScratchAgent& agent, const Holder& holder, const std::string& beside) {
  agent.scan();
  if (holder.has_made_it && edits_unless_refused(agent, holder.record))
    throw Error("{} is left behind after unprepare, when it was held beside {}", holder.label,
                beside);
}

void require_prepare(const Session& session) {
  const auto& calls = session.description.calls;
  if (!calls.contains("prepare") && !calls.contains("unprepare"))
    throw Skipped("the backend does not have the optional call prepare");
}

/// `before` and `after` are the answers while the holder's on-demand devices should not exist.
void validate_absence(const Holder& holder, const std::optional<ClaimEdits>& before,
                      const std::optional<ClaimEdits>& after, Violations& found) {
  const auto& label = holder.label;
  if (before && *before != holder.edits) {
    found.error(
        "before prepare, edits without DRA_CLAIMED_UNPREPARED accepts {}, with an answer "
        "that is not the one after prepare",
        label);
  } else if (after && !before) {
    found.error(
        "after unprepare, edits still accepts {}: either the device was not removed, or "
        "the answer is incomplete",
        label);
  } else if (before) {
    found.warn(
        "edits gives the same answer for {} before prepare as after it, although the "
        "device should not exist then",
        label);
  }
}

void validate_complete(const Session& session, const Holder& holder, Violations& found) {
  if (gives_nothing(holder.edits))
    found.error("after prepare, edits still gives nothing for {}", holder.label);
  for (const auto& node : nodes_in(holder.edits)) {
    if (node.type == 0) validate_node(session.config.host_root, host_path_of(node), found);
  }
}

/// The agent's process dies after prepare has returned, but before that is stored.
void repeat_in_new_process(ScratchAgent& agent, const Holder& holder) {
  auto& process = agent.backend()->unrecorded().process();
  if (!process.exit_reason()) ::kill(process.pid(), SIGKILL);
  process.stop();
  failing_as("no new process starts while " + holder.label + " is prepared",
             [&] { agent.start(); });
  require_undisturbed(agent, holder, "in a new process");
  failing_as("in a new process, a second prepare of " + holder.label + " fails", [&] {
    agent.backend()->prepare({holder.record.claim.uid, holder.record.devices});
  });
  edits_after_scan(agent, holder.record, "after a second prepare of " + holder.label);
}

void run_life_cycle(const Session& session, ScratchAgent& agent, const Devices& devices,
                    Violations& found) {
  const auto label = label_of(devices);
  const auto claim = agent.claim_for(devices);
  const auto planned = agent.plan(claim);
  const auto unprepare_needlessly = [&](const std::string& failure) {
    failing_as(failure, [&] { agent.backend()->unprepare({claim.ref.uid, planned.devices}); });
  };
  const bool on_demand = std::ranges::any_of(devices, &Device::on_demand);
  const auto before = edits_unless_refused(agent, planned);
  unprepare_needlessly("unprepare fails for " + label + ", whose prepare never ran");

  const auto holder = hold(agent, claim, label);
  if (on_demand) validate_complete(session, holder, found);
  repeat_in_new_process(agent, holder);
  let_go(agent, holder);
  unprepare_needlessly("a second unprepare of " + label + " fails");

  agent.scan();
  if (const auto missing = missing_device(planned, *agent.snapshot()))
    throw Error("after unprepare, {} is no longer listed", *missing);
  if (on_demand) validate_absence(holder, before, edits_unless_refused(agent, planned), found);
}

std::string check_prepare(Session& session, Violations& found) {
  require_prepare(session);
  auto& agent = session.start_agent(session.settings.shares);
  std::vector<std::string> labels;
  for (const auto& devices : one_claim_per_shape(session, agent, free_devices(agent))) {
    run_life_cycle(session, agent, devices, found);
    labels.push_back(label_of(devices));
  }
  return "prepare and unprepare succeed, and can be repeated, for " + join(labels);
}

bool fits_two_shares(const Device& device) {
  return device.shareable && std::ranges::all_of(device.capacities, [&](const auto& capacity) {
           const auto policy = device.policies.find(capacity.first);
           return policy != device.policies.end() &&
                  policy->second.default_amount <= capacity.second / 2;
         });
}

std::string check_prepare_shares(Session& session, Violations& /*found*/) {
  require_prepare(session);
  const auto can_share = [](const Device& device) { return device.shareable || device.may_share; };
  if (std::ranges::none_of(session.scan.devices, can_share))
    throw Skipped("no device can be shared");
  auto& agent = session.start_agent(session.shares_to_try());
  auto shared = free_devices(agent);
  std::erase_if(shared, [](const Device& device) { return !fits_two_shares(device); });
  if (shared.empty()) throw Skipped("no free device has room for two shares");
  std::vector<std::string> labels;
  for (const auto& devices : one_claim_per_shape(session, agent, shared)) {
    const auto label = labels.emplace_back(label_of(devices));
    const auto first = hold(agent, agent.claim_for(devices), "the first share of " + label);
    const auto second = hold(agent, agent.claim_for(devices), "the second share of " + label);
    require_undisturbed(agent, first, "after prepare of another share");
    let_go(agent, first);
    require_undisturbed(agent, second, "after unprepare of another share");
    let_go(agent, second);
    require_removed(agent, first, "another");
  }
  return "a share comes and goes without disturbing another, on " + join(labels);
}

using Pair = std::pair<const Device*, const Device*>;

/// Ordered pairs of devices in one counter set that the counters allow together. There is one for
/// each two shapes, and then come further ones of on-demand devices, which clash most often.
std::vector<Pair> pairs_to_try(const Snapshot& snapshot, const Devices& devices) {
  std::map<std::string, std::vector<std::pair<const Device*, std::string>>> sets;
  for (const auto& device : devices) {
    for (const auto& set : by_set(device.consumes))
      sets[set.first].emplace_back(&device, shape_of(device));
  }
  std::vector<Pair> pairs;
  std::vector<Pair> further;
  std::set<std::pair<std::string, std::string>> covered;
  const auto consider = [&](const auto& first, const auto& second) {
    const Pair pair(first.first, second.first);
    if (pair.first == pair.second || !counters_allow(snapshot, {pair.first, pair.second})) return;
    if (covered.emplace(first.second, second.second).second) {
      pairs.push_back(pair);
    } else if ((pair.first->on_demand || pair.second->on_demand) && further.size() < most_pairs) {
      further.push_back(pair);
    }
  };
  for (const auto& set : sets) {
    for (const auto& first : set.second) {
      for (const auto& second : set.second) consider(first, second);
    }
  }
  pairs.insert(pairs.end(), further.begin(), further.end());
  pairs.resize(std::min(pairs.size(), most_pairs));
  return pairs;
}

std::string check_prepare_pairs(Session& session, Violations& /*found*/) {
  require_prepare(session);
  const auto stands_alone = [](const Device& device) { return device.consumes.empty(); };
  if (std::ranges::all_of(session.scan.devices, stands_alone))
    throw Skipped("no device consumes a counter");
  auto& agent = session.start_agent(session.settings.shares);
  auto devices = free_devices(agent);
  std::erase_if(devices, [&](const Device& device) {
    return stands_alone(device) || !can_be_claimed(session, agent, {device});
  });
  const auto pairs = pairs_to_try(*agent.snapshot(), devices);
  if (pairs.empty()) throw Skipped("the counters allow no two free devices of a set together");
  for (const auto& [one, other] : pairs) {
    const auto first = hold(agent, agent.claim_for({*one}), one->name);
    const auto second = hold(agent, agent.claim_for({*other}), other->name, " beside " + one->name);
    require_undisturbed(agent, first, "after prepare of " + other->name);
    let_go(agent, first);
    require_undisturbed(agent, second, "after unprepare of " + one->name);
    let_go(agent, second);
    require_removed(agent, first, other->name);
    require_removed(agent, second, one->name);
  }
  return "two claims leave each other alone in " + counted(pairs.size(), "pair") + " of devices";
}

// A read-only process may rightly do nothing and succeed, so there the call need only survive.
std::string reset_without_hardware(Session& session, const std::string& refusal,
                                   Violations& found) {
  Backend* idle = nullptr;
  try {
    idle = &session.start_without_hardware("reset");
  } catch (const Skipped&) {
    throw Skipped("{}", refusal);  // Only this reason says how to run the check.
  }
  auto& backend = *idle;
  const auto claim = session.claim_for({{unknown_id, unknown_id}}, Mode::dra);
  const auto why = failure_of(backend, [&] { backend.reset(claim); });
  if (why && why->fault() == Fault::abi_misuse) found.error("{}", why->what());
  found.notes.push_back("no listed device was reset: " + refusal);
  return "reset survives a device that is not listed, in a read-only run without hardware";
}

void reset_unknown_device(ScratchAgent& agent, Violations& found) {
  try {
    agent.reset({unknown_id, unknown_id});
    found.error("reset succeeds for a device that is not listed");
  } catch (const BackendError& error) {
    if (error.fault() == Fault::abi_misuse) found.error("{}", error.what());
  }
}

std::string check_reset(Session& session, Violations& found) {
  if (!session.description.calls.contains("reset"))
    throw Skipped("the backend does not have the optional call reset");
  if (const auto refusal = session.side_effects_refusal())
    return reset_without_hardware(session, *refusal, found);
  auto& agent = session.start_agent(session.settings.shares);
  const auto snapshot = agent.snapshot();
  const auto is_held = [&](const KnownDevice& known) {
    return agent.other_holder(known.device).has_value();
  };
  if (std::ranges::any_of(snapshot->devices, is_held))
    throw Skipped("a device is in use, and a reset might reach it");
  if (!snapshot->notices.empty()) throw Skipped("a reset might erase what a notice is about");
  const auto devices = free_devices(agent);
  reset_unknown_device(agent, found);
  const auto& device = *std::ranges::min_element(
      devices, {}, [](const Device& one) { return std::pair(one.on_demand, one.secondary); });
  failing_as("reset fails for " + device.name, [&] { agent.reset(device); });
  failing_as("no new process starts after a reset", [&] { agent.start(); });
  const auto after = agent.snapshot();
  const auto* known = after->find(device.name);
  if (known == nullptr || !known->present) {
    found.error("after its reset, {} is no longer listed", device.name);
  } else if (known->health.health != Health::healthy) {
    found.warn("right after its reset, {} is {}: {}", device.name, to_string(known->health.health),
               known->health.reason);
  }
  return "reset refuses a device that is not listed, and resets " + device.name;
}

}  // namespace

std::vector<Check> prepare_checks() {
  return {
      {"prepare", check_prepare,
       "A holder gets edits, prepare, edits again, and in the end unprepare. After a crash, "
       "prepare and unprepare are repeated in a new process, and unprepare also follows a prepare "
       "that never ran. edits without DRA_CLAIMED_UNPREPARED is complete, or refuses.",
       "Keep what prepare has done in the hardware or in state_dir, never in memory alone. Have "
       "both calls look at what exists, and return DRA_OK when nothing is left to do."},
      {"prepare-shares", check_prepare_shares,
       "With DRA_CLAIMED_OTHERS_HOLD, other holders use shares of the device. prepare and "
       "unprepare then neither reset nor remove it, and the others' edits stay as they are.",
       "Test that flag in both calls, and touch only what belongs to this share."},
      {"prepare-pairs", check_prepare_pairs,
       "Whatever the counters allow must be usable at once, because the scheduler knows nothing "
       "else. Partitions of two modes may cover different parts of a chip and still exclude each "
       "other.",
       "Give devices that exclude each other a counter in common, with amounts that together "
       "exceed its total. Change nothing that a device in claim->held depends on."},
      {"reset", check_reset,
       "reset resets devices that no holder uses, and they are listed again afterwards. A device "
       "may have vanished by then, and an operator must not be told that it was reset.",
       "Look each hardware_id up, and fail with a reason. Return only when the device is back."},
  };
}

}  // namespace polydra::core::conformance
