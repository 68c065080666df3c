#include "controller/kubectl/fleet/pools.hpp"

#include <unordered_map>

#include "core/base/replica_names.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

std::optional<Amount> optional_amount(const Json& object, std::string_view key) {
  return object.contains(key) ? std::optional(parse_amount(text_of(object, key))) : std::nullopt;
}

RequestPolicy parse_policy(const Json& json) {
  const auto& range = member(json, "validRange");
  RequestPolicy policy{optional_amount(json, "default"),
                       {},
                       optional_amount(range, "min"),
                       optional_amount(range, "max"),
                       optional_amount(range, "step")};
  for (const auto& value : texts_of(json, "validValues"))
    policy.values.push_back(parse_amount(value));
  return policy;
}

/// A slice's totals and a device's consumption differ only in the key of a set's name.
Amounts parse_counters(const Json::array_t& sets, std::string_view name_key) {
  Amounts counters;
  for (const auto& set : sets) {
    const auto prefix = text_of(set, name_key) + "/";
    for (const auto& [name, counter] : members_of(set, "counters"))
      counters[prefix + name] = parse_amount(text_of(counter, "value"));
  }
  return counters;
}

Offer parse_offer(const Json& json) {
  const auto& body = device_body(json);
  Offer offer{parse_published_device(json)};
  const auto shared = offer.details.attributes.find(shared_device_attribute);
  offer.device =
      shared == offer.details.attributes.end() ? offer.details.name : shared->second.text;
  offer.counters = parse_counters(items_of(body, "consumesCounters"), "counterSet");
  for (const auto& [name, capacity] : members_of(body, "capacity")) {
    if (const auto& policy = member(capacity, "requestPolicy"); policy.is_object())
      offer.policies[name] = parse_policy(policy);
  }
  for (const auto& taint : offer.details.taints) offer.taints.push_back({taint});
  return offer;
}

/// The annotation leaves out a member that has its default.
bool may_have_exceptions(std::string_view annotation) {
  constexpr std::array keys{"\"health\"", "\"cordon\"", "\"excluded\"", "\"withheld\""};
  return std::ranges::any_of(
      keys, [&](const char* key) { return annotation.find(key) != std::string_view::npos; });
}

void add_states(Pool& slice, const std::string& annotation) {
  try {
    for (auto& state : core::parse_device_states(annotation)) {
      if (!state.unlisted.empty()) {
        slice.offers.push_back(parse_offer(core::parse_json(state.unlisted, "a device")));
        slice.offers.back().listed = false;
      } else if (state.withheld != core::Withheld::no) {
        slice.offers.push_back({{state.name}, state.name, false, false});
      }
      auto name = state.name;
      slice.states.emplace(std::move(name), std::move(state));
    }
  } catch (const Error&) {
    // Someone has ruined the annotation. Until the agent writes it again, the slice has none.
    slice.states.clear();
  }
}

void merge_slice(Pool& pool, Pool slice) {
  std::ranges::move(slice.offers, std::back_inserter(pool.offers));
  pool.counters.merge(slice.counters);
  pool.states.merge(slice.states);
}

void add_allocation(Pool& pool, Allocation allocation) {
  const auto& name = allocation.device;
  auto offer =
      std::ranges::find_if(pool.offers, [&](const Offer& one) { return one.details.name == name; });
  if (offer == pool.offers.end()) {
    // The annotation describes only the first replica of a device that is withheld.
    const auto stem = core::replica_stem(name);
    offer =
        pool.offers.insert(offer, {{name}, pool.states.contains(stem) ? stem : name, false, false});
  }
  // A device consumes its counters once, however many share it.
  if (!allocation.admin && !offer->is_in_use()) {
    for (const auto& [counter, amount] : offer->counters) pool.counters_used[counter] += amount;
  }
  offer->allocations.push_back(std::move(allocation));
}

void number_likenesses(std::vector<Pool>& pools) {
  std::unordered_map<std::string, std::size_t> numbers;
  std::string key;
  const auto add = [&](const std::string& text) { key.append(text).push_back('\0'); };
  for (auto& pool : pools) {
    for (auto& offer : pool.offers) {
      key = offer.details.shareable ? "1" : "0";
      add(pool.driver);
      for (const auto& [name, attribute] : offer.details.attributes) {
        add(name);
        key.push_back(static_cast<char>(attribute.type));
        add(attribute.text);
      }
      add("");
      for (const auto& [name, capacity] : offer.details.capacities) {
        add(name);
        add(capacity);
      }
      offer.likeness = numbers.try_emplace(key, numbers.size()).first->second;
    }
  }
}

}  // namespace

Amount parse_amount(const std::string& quantity) {
  try {
    return core::Quantity::parse(quantity).nanos;
  } catch (const Error&) {
    return 0;
  }
}

Amounts amounts_of(const Json& object, std::string_view key) {
  Amounts amounts;
  for (const auto& [name, quantity] : text_map_of(object, key))
    amounts[name] = parse_amount(quantity);
  return amounts;
}

std::string amount_text(Amount amount) {
  constexpr auto one = core::Quantity::one;
  if (amount % one == 0) return core::format_quantity(static_cast<std::int64_t>(amount / one));
  return fmt::format("{}", static_cast<double>(amount) / static_cast<double>(one));
}

NodeSelection parse_node_selector(const Json& selector) {
  if (!selector.is_object()) return {};
  Json spec;
  spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] = selector;
  return NodeSelection::parse(spec);
}

std::vector<Allocation> allocations_in(const Json& claim) {
  const auto& meta = member(claim, "metadata");
  const auto& status = member(claim, "status");
  std::vector<std::string> pods;
  for (const auto& consumer : items_of(status, "reservedFor")) {
    if (text_of(consumer, "resource") == "pods") pods.push_back(text_of(consumer, "name"));
  }
  std::vector<Allocation> allocations;
  for (const auto& result : items_of(member(member(status, "allocation"), "devices"), "results")) {
    allocations.push_back({text_of(result, "driver"), text_of(result, "pool"),
                           text_of(result, "device"), text_of(result, "request"),
                           ObjectName{text_of(meta, "namespace"), text_of(meta, "name")}, pods,
                           bool_of(result, "adminAccess"), !text_of(result, "shareID").empty(),
                           amounts_of(result, "consumedCapacity")});
  }
  return allocations;
}

Pool parse_slice(const Json& slice, States states) {
  const auto& meta = member(slice, "metadata");
  const auto& spec = member(slice, "spec");
  const auto& id = member(spec, "pool");
  Pool pool{text_of(spec, "driver"), text_of(id, "name"), int_of(id, "generation").value_or(0),
            text_of(spec, "nodeName")};
  pool.reach = parse_node_selector(member(spec, "nodeSelector"));
  pool.is_polydras = text_of(member(meta, "labels"), "app.kubernetes.io/managed-by") == "polydra";
  pool.offers.reserve(items_of(spec, "devices").size());
  for (const auto& device : items_of(spec, "devices")) pool.offers.push_back(parse_offer(device));
  pool.counters = parse_counters(items_of(spec, "sharedCounters"), "name");
  const auto annotation = text_of(member(meta, "annotations"), core::device_states_annotation);
  if (states == States::all ? !annotation.empty() : may_have_exceptions(annotation))
    add_states(pool, annotation);
  return pool;
}

std::vector<Pool> assemble_pools(std::vector<Pool> slices, std::vector<Allocation> allocations) {
  std::map<std::pair<std::string, std::string>, Pool> by_name;
  for (auto& slice : slices) {
    auto& pool = by_name[{slice.name, slice.driver}];
    if (pool.driver.empty() || pool.generation < slice.generation) {
      pool = std::move(slice);
    } else if (pool.generation == slice.generation) {
      merge_slice(pool, std::move(slice));
    }
  }
  for (auto& allocation : allocations) {
    if (const auto found = by_name.find({allocation.pool, allocation.driver});
        found != by_name.end())
      add_allocation(found->second, std::move(allocation));
  }
  std::vector<Pool> pools;
  pools.reserve(by_name.size());
  for (auto& entry : by_name) pools.push_back(std::move(entry.second));
  number_likenesses(pools);
  return pools;
}

const cel::Outcome& SelectorMemo::outcome(const cel::Selector& selector, const Pool& pool,
                                          const Offer& offer) {
  const auto [entry, is_new] = outcomes_.try_emplace({&selector, offer.likeness});
  if (is_new) entry->second = selector.outcome(pool.driver, offer.details);
  return entry->second;
}

}  // namespace polydra::controller::kubectl::fleet
