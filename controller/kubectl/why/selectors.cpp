// Why a request matches no device anywhere, or cannot be evaluated.
#include "controller/kubectl/why/allocator.hpp"
#include "controller/kubectl/why/checks.hpp"

namespace polydra::controller::kubectl::why {
namespace {

struct Located {
  const Pool* pool;
  const Offer* offer;
};

/// How far the cluster's devices get through an ask.
struct Sieved {
  bool matches = false;
  /// The most selectors that a device has passed, and the devices that have.
  std::size_t passed = 0;
  std::vector<Located> survivors{};
};

Sieved sieve(const Ask& ask, const std::vector<Pool>& pools, fleet::SelectorMemo& memo) {
  Sieved result;
  for (const auto& pool : pools) {
    for (const auto& offer : pool.offers) {
      const auto found = match(ask, pool, offer, memo);
      if (found.matches) return {true};
      if (!offer.described || found.passed < result.passed) continue;
      if (std::exchange(result.passed, found.passed) < found.passed) result.survivors.clear();
      result.survivors.push_back({&pool, &offer});
    }
  }
  return result;
}

std::string with_domain(const std::string& driver, const std::string& name) {
  return name.find('/') == std::string::npos ? driver + "/" + name : name;
}

std::string without_domain(const std::string& name) { return name.substr(name.find('/') + 1); }

/// With their domains.
std::vector<std::string> field_names(const std::string& driver, bool of_capacity,
                                     const Facts& facts) {
  std::set<std::string> names;
  const auto add = [&](const std::vector<Pool>& pools) {
    for (const auto& pool : pools) {
      if (pool.driver != driver) continue;
      for (const auto& offer : pool.offers) {
        if (of_capacity) {
          for (const auto& entry : offer.details.capacities) names.insert(entry.first);
        } else {
          for (const auto& entry : offer.details.attributes) names.insert(entry.first);
        }
      }
    }
  };
  add(facts.samples);
  if (facts.pools) add(*facts.pools);
  std::vector<std::string> qualified;
  qualified.reserve(names.size());
  for (const auto& name : names) qualified.push_back(with_domain(driver, name));
  return qualified;
}

/// Vendors differ in their word for the model, so the attribute is found by its value.
std::string model_attribute(const std::string& driver, const Facts& facts) {
  for (const auto& pool : facts.samples) {
    if (pool.driver != driver || pool.offers.empty()) continue;
    const auto& offer = pool.offers.front();
    const auto* state = entry_of(pool.states, offer.device);
    std::string found;
    for (const auto& [name, attribute] : offer.details.attributes) {
      if (state != nullptr && attribute.text == state->model &&
          (found.empty() || name == "product"))
        found = name;
    }
    if (!found.empty()) return with_domain(driver, found);
  }
  return "";
}

/// The name of the driver's field that was probably meant, with its domain.
std::string nearest_field(const std::string& driver, const std::string& wanted,
                          const std::vector<std::string>& names, const Facts& facts) {
  const auto bare = without_domain(wanted);
  std::vector<std::string> bare_names;
  bare_names.reserve(names.size());
  for (const auto& name : names) bare_names.push_back(without_domain(name));
  if (bare == "model" && std::ranges::count(bare_names, bare) == 0) {
    if (auto name = model_attribute(driver, facts); !name.empty()) return name;
  }
  const auto best = std::ranges::find(bare_names, core::nearest(bare, bare_names));
  return best == bare_names.end() ? "" : names[static_cast<std::size_t>(best - bare_names.begin())];
}

std::string cel_text(const std::string& name, bool of_capacity) {
  return fmt::format("device.{}[\"{}\"].{}", of_capacity ? "capacity" : "attributes",
                     name.substr(0, name.find('/')), without_domain(name));
}

std::string owner_of_selector(const Request& request, const Ask& ask, std::size_t index) {
  return index < ask.class_selectors ? "the DeviceClass " + ask.class_name : request.origin;
}

std::string fix_for_missing_key(const cel::Selector& selector, const std::string& key,
                                Located device, const Facts& facts) {
  const auto& driver = device.pool->driver;
  cel::FieldName field{false, driver, key};
  for (const auto& one : selector.fields().value_or(std::vector<cel::FieldName>())) {
    if (one.name == key) field = one;
  }
  const auto wanted = field.domain + "/" + key;
  const auto names = field_names(driver, field.is_capacity, facts);
  const auto has_it = [&](const Pool& pool) { return pool.driver == field.domain; };
  const bool is_of_another_driver =
      field.domain != driver && facts.pools && std::ranges::any_of(*facts.pools, has_it) &&
      std::ranges::count(field_names(field.domain, field.is_capacity, facts), wanted) > 0;
  if (names.empty() || is_of_another_driver || std::ranges::count(names, wanted) > 0) {
    return fmt::format("Not every device has it, so begin the selector with has({}) &&.",
                       cel_text(wanted, field.is_capacity));
  }
  std::vector<std::string> bare;
  bare.reserve(names.size());
  for (const auto& name : names)
    bare.push_back(core::between(name, driver + "/", "").value_or(name));
  return fmt::format("Correct the name; the nearest is {}. The devices of {} have {}.",
                     cel_text(nearest_field(driver, wanted, names, facts), field.is_capacity),
                     driver, some_of(bare, 32));
}

Finding failing_selector(const Request& request, const Ask& ask, const Match& found, Located device,
                         const Facts& facts) {
  const auto& key = found.failure->missing_key;
  return {"selector-error",
          fmt::format("A selector of {} fails, and one failure stops the scheduler for all nodes.",
                      owner_of_selector(request, ask, found.passed)),
          {fmt::format("On {} of {}: {}", device.offer->details.name, device.pool->name,
                       found.failure->failure)},
          key.empty() ? "Correct the selector. If the scheduler reports no such error, then only "
                        "this command cannot evaluate it."
                      : fix_for_missing_key(ask.selectors[found.passed], key, device, facts)};
}

/// `even_unused` includes the devices that the scheduler would not look at.
Findings first_failure(const Request& request, const Ask& ask,
                       const std::vector<const Pool*>& pools, bool even_unused, const Facts& facts,
                       fleet::SelectorMemo& memo) {
  for (const auto* pool : pools) {
    for (const auto& offer : pool->offers) {
      const bool is_skipped = !offer.listed || (offer.is_in_use() && !offer.details.shareable &&
                                                !ask.all && !ask.admin);
      if (is_skipped && !even_unused) continue;
      if (const auto found = match(ask, *pool, offer, memo); found.failure != nullptr)
        return {failing_selector(request, ask, found, {pool, &offer}, facts)};
    }
  }
  return {};
}

std::string value_of_field(const cel::FieldName& field, Located device) {
  const auto name = field.domain + "/" + field.name;
  if (!field.is_capacity) {
    const auto* attribute = attribute_of(*device.pool, *device.offer, name);
    if (attribute == nullptr) return "";
    return attribute->type == DeviceAttribute::Type::string ? quote(attribute->text)
                                                            : attribute->text;
  }
  for (const auto& [published, amount] : device.offer->details.capacities) {
    if (with_domain(device.pool->driver, published) == name) return amount;
  }
  return "";
}

/// What the devices that reach a selector have in the fields that it reads.
std::vector<std::string> values_seen(const cel::Selector& selector,
                                     const std::vector<Located>& devices) {
  std::vector<std::string> lines;
  for (const auto& field : selector.fields().value_or(std::vector<cel::FieldName>())) {
    std::set<std::string, decltype(&fleet::is_named_before)> values(&fleet::is_named_before);
    for (const auto& device : devices) values.insert(value_of_field(field, device));
    values.erase("");
    lines.push_back(values.empty()
                        ? fmt::format("No such device has {}/{}.", field.domain, field.name)
                        : fmt::format("The values of {}/{} are {}.", field.domain, field.name,
                                      some_of({values.begin(), values.end()}, 8)));
  }
  return lines;
}

/// The devices of the ask's drivers that no slice describes.
struct Absentees {
  std::size_t without_counters = 0;
  std::vector<std::string> others{};
  bool has_replicas = false;
  std::set<std::string> published_drivers{};
};

Absentees absentees_for(const Ask& ask, const std::vector<Pool>& pools, const Facts& facts) {
  Absentees found;
  for (const auto& pool : pools) found.published_drivers.insert(pool.driver);
  const auto drivers =
      drivers_for({{"deviceClassName", ask.class_name}}, found.published_drivers, facts);
  for (const auto& pool : pools) {
    if (std::ranges::count(drivers, pool.driver) == 0) continue;
    for (const auto& offer : pool.offers) {
      found.has_replicas |= offer.details.attributes.contains(fleet::replica_attribute);
      const auto* state = offer.described ? nullptr : entry_of(pool.states, offer.device);
      if (state == nullptr) continue;
      if (state->withheld == core::Withheld::no_counters) {
        ++found.without_counters;
      } else {
        found.others.push_back(fmt::format("{} of {} ({})", state->name, pool.name,
                                           state->excluded ? "excluded" : "withheld"));
      }
    }
  }
  return found;
}

Finding withheld_partitions(const Ask& ask, const Absentees& absent) {
  return {
      "missing-gate",
      fmt::format("No published device is of the class {}, and {} of its driver are withheld: "
                  "partitions, boards and trays need shared counters.",
                  ask.class_name, counted(absent.without_counters, "device")),
      {},
      absent.has_replicas
          ? "Turn on the feature gates DRAPartitionableDevices and DRAConsumableCapacity, since "
            "counters cannot describe replicas. Until then, ask for whole chips."
          : "Turn on the feature gate DRAPartitionableDevices. If it is on, this release's "
            "scheduler has a bug that 'kubectl polydra doctor' names. Until then, ask for "
            "whole chips."};
}

Finding lacking_capacity(const Request& request, const Ask& ask,
                         const std::vector<Located>& devices) {
  Finding finding{"no-match",
                  fmt::format("No device of the class {} can give the capacity that {} requests.",
                              ask.class_name, request.origin),
                  {},
                  "Ask for less, for an amount that the device's requestPolicy allows, or for "
                  "another class."};
  Amounts most;
  for (const auto& device : devices) {
    for (const auto& [name, amount] : device.offer->details.capacities)
      most[name] = std::max(most[name], fleet::parse_amount(amount));
  }
  std::vector<std::string> names;
  for (const auto& entry : most) names.push_back(entry.first);
  for (const auto& [name, wanted] : ask.capacity) {
    const auto nearest = names.empty() ? "" : "; the nearest is " + core::nearest(name, names);
    finding.details.push_back(
        most.contains(name)
            ? fmt::format("It asks for {} of {}, and the largest device has {}.",
                          fleet::amount_text(wanted), name, fleet::amount_text(most[name]))
            : fmt::format("No device has the capacity {}{}.", name, nearest));
  }
  return finding;
}

bool reads_sharing(const Ask& ask, std::size_t index) {
  if (index == ask.selectors.size()) return ask.capacity.contains("shares");
  const auto fields = ask.selectors[index].fields().value_or(std::vector<cel::FieldName>());
  return std::ranges::count(fields, "shares", &cel::FieldName::name) > 0 ||
         ask.selectors[index].text().find("allowMultipleAllocations") != std::string::npos;
}

Finding rejecting_selector(const Request& request, const Ask& ask, const Sieved& sieved,
                           const Absentees& absent) {
  const auto& drivers = absent.published_drivers;
  Finding finding{"no-match",
                  fmt::format("No device in the cluster matches {}.",
                              sieved.passed < ask.class_selectors || sieved.survivors.empty()
                                  ? "the DeviceClass " + ask.class_name
                                  : "a selector of " + request.origin)};
  if (sieved.passed < ask.selectors.size() && !sieved.survivors.empty()) {
    const auto& selector = ask.selectors[sieved.passed];
    finding.details = values_seen(selector, sieved.survivors);
    finding.details.insert(
        finding.details.begin(),
        fmt::format("This is false for each of {}: {}", counted(sieved.survivors.size(), "device"),
                    selector.text()));
  }
  if (sieved.passed == 0 && (ask.class_selectors > 0 || sieved.survivors.empty())) {
    finding.details.push_back(drivers.empty()
                                  ? "The cluster has no ResourceSlice."
                                  : fmt::format("The drivers that publish devices: {}.",
                                                join({drivers.begin(), drivers.end()})));
    finding.fix =
        "Name another class, or add a node with such devices. If there is one, 'kubectl polydra "
        "doctor' says why its agent publishes nothing.";
  } else {
    finding.fix = "Select values that devices have, or add a node with such devices.";
  }
  return finding;
}

Finding no_match(const Request& request, const Ask& ask, const Sieved& sieved,
                 const std::vector<Pool>& pools, const Facts& facts) {
  const auto absent = absentees_for(ask, pools, facts);
  const bool class_is_empty = sieved.passed < ask.class_selectors;
  if (class_is_empty && absent.without_counters > 0) return withheld_partitions(ask, absent);
  if (absent.has_replicas && reads_sharing(ask, sieved.passed)) {
    return {"missing-gate",
            fmt::format("The devices of the class {} are offered as replicas, but {} asks for "
                        "shares of one.",
                        ask.class_name, request.origin),
            {},
            "Turn on the feature gate DRAConsumableCapacity, or ask for a device and so get one "
            "equal share. A device keeps its replicas until none is held."};
  }
  auto finding = sieved.passed == ask.selectors.size() && !sieved.survivors.empty()
                     ? lacking_capacity(request, ask, sieved.survivors)
                     : rejecting_selector(request, ask, sieved, absent);
  if (absent.without_counters > 0) {
    finding.details.push_back(fmt::format(
        "{} might match, but partitions, boards and trays are withheld for lack of shared "
        "counters, which need the feature gate DRAPartitionableDevices.",
        counted(absent.without_counters, "more device")));
  }
  if (!absent.others.empty())
    finding.details.push_back(fmt::format("Not published: {}.", some_of(absent.others)));
  return finding;
}

Findings check_request(const Request& request, const std::vector<const Pool*>& eligible,
                       const std::vector<Pool>& pools, const Facts& facts) {
  fleet::SelectorMemo memo;
  std::vector<const Pool*> all;
  all.reserve(pools.size());
  for (const auto& pool : pools) all.push_back(&pool);
  // The scheduler reaches a later alternative only where an earlier one is not to be had.
  const bool has_erred =
      text_of(condition_of(facts.pod, "PodScheduled"), "reason") == "SchedulerError";
  for (const auto& ask : request.alternatives) {
    if (auto failure = first_failure(request, ask, eligible, false, facts, memo); !failure.empty())
      return failure;
    if (!has_erred) break;
  }
  Findings findings;
  for (const auto& ask : request.alternatives) {
    const auto sieved = sieve(ask, pools, memo);
    if (sieved.matches) return {};
    auto failure = first_failure(request, ask, all, true, facts, memo);
    findings.push_back(failure.empty() ? no_match(request, ask, sieved, pools, facts) : failure[0]);
  }
  return findings;
}

/// The driver of a device that the constraint covers, if none of those has its attribute.
std::string driver_lacking(const Constraint& constraint, const Request& request,
                           const std::vector<Pool>& pools) {
  fleet::SelectorMemo memo;
  std::string driver;
  for (const auto& ask : request.alternatives) {
    if (!constraint.covers(request, ask)) return "";
    for (const auto& pool : pools) {
      for (const auto& offer : pool.offers) {
        if (!match(ask, pool, offer, memo).matches) continue;
        if (attribute_of(pool, offer, constraint.attribute) != nullptr) return "";
        driver = pool.driver;
      }
    }
  }
  return driver;
}

}  // namespace

Findings unmatched_requests(const std::vector<const Request*>& requests,
                            const std::vector<const Pool*>& eligible, const Facts& facts) {
  Findings findings;
  for (const auto* request : requests) {
    if (facts.pools) append(findings, check_request(*request, eligible, *facts.pools, facts));
  }
  return findings;
}

Findings unknown_constraints(const Demand& demand, const Facts& facts) {
  if (!facts.pools) return {};
  for (const auto& constraint : demand.constraints) {
    for (const auto& request : demand.requests) {
      const auto driver = driver_lacking(constraint, request, *facts.pools);
      if (driver.empty()) continue;
      const auto nearest =
          nearest_field(driver, constraint.attribute, field_names(driver, false, facts), facts);
      const bool is_misspelt = !nearest.empty() && nearest != constraint.attribute;
      return {
          {"no-match",
           fmt::format("A constraint of {} names the attribute {}, which no matching device has.",
                       request.origin, constraint.attribute),
           {},
           is_misspelt ? fmt::format("Correct the name; the nearest is {}.", nearest)
                       : "Remove the constraint, or ask for devices that have the attribute."}};
    }
  }
  return {};
}

}  // namespace polydra::controller::kubectl::why
