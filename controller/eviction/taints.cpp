#include "controller/eviction/taints.hpp"

namespace polydra::controller::eviction {
namespace {

std::string first_problem(const std::vector<cel::Selector>& selectors) {
  for (const auto& selector : selectors) {
    if (!selector.problem().empty()) return selector.problem();
  }
  return "";
}

}  // namespace

bool TaintRule::names(const std::string& its_driver, const std::string& its_device) const {
  return (driver.empty() || driver == its_driver) && (device.empty() || device == its_device);
}

std::string TaintRule::problem(const std::vector<cel::Selector>* class_selectors) const {
  if (!unknown_field.empty())
    return fmt::format("its selector has the unknown field {}", quote(unknown_field));
  if (!class_name.empty()) {
    if (class_selectors == nullptr) return "there is no DeviceClass " + class_name;
    if (const auto found = first_problem(*class_selectors); !found.empty())
      return fmt::format("DeviceClass {}: {}", class_name, found);
  }
  return first_problem(selectors);
}

std::optional<TaintRule> TaintRule::parse(const Json& object) {
  const bool evicts = text_of(member(member(object, "spec"), "taint"), "effect") == no_execute;
  return evicts ? parse_any_effect(object) : std::nullopt;
}

std::optional<TaintRule> TaintRule::parse_any_effect(const Json& object) {
  const auto& spec = member(object, "spec");
  const auto& selector = member(spec, "deviceSelector");
  auto taint = parse_device_taint(member(spec, "taint"));
  if (!selector.is_object()) return std::nullopt;
  const auto meta = parse_meta(object);
  TaintRule rule{{{"", meta.name}, meta.uid}, std::move(taint),
                 text_of(selector, "driver"), text_of(selector, "pool"),
                 text_of(selector, "device"), text_of(selector, "deviceClassName"),
                 cel::selectors_in(selector)};
  static const std::set<std::string> known{"driver", "pool", "device", "deviceClassName",
                                           "selectors"};
  for (const auto& field : members_of(spec, "deviceSelector")) {
    if (!known.contains(field.first)) rule.unknown_field = field.first;
  }
  return rule;
}

std::optional<ClassSelectors> ClassSelectors::parse(const Json& object) {
  return ClassSelectors{cel::selectors_in(member(object, "spec"))};
}

std::string id_of(const AllocatedDevice& device) {
  return fmt::format("{}/{}/{}", device.driver, device.pool, device.name);
}

Taints::Taints(const Objects<DeviceSlice>& slices, const Objects<TaintRule>& rules,
               Objects<ClassSelectors> classes) {
  for (const auto& [name, slice] : slices) apply({name, nullptr, slice});
  set_rules(rules, std::move(classes));
}

void Taints::apply(const Change<DeviceSlice>& change) {
  if (const auto& old = change.before) {
    auto& pool = pools_[{old->driver, old->pool}];
    pool.erase(change.key);
    if (pool.empty()) pools_.erase({old->driver, old->pool});
  }
  if (const auto& slice = change.after) pools_[{slice->driver, slice->pool}][change.key] = slice;
}

void Taints::set_rules(const Objects<TaintRule>& rules, Objects<ClassSelectors> classes) {
  classes_ = std::move(classes);
  rules_.clear();
  rule_errors_.clear();
  for (const auto& [name, rule] : rules) {
    const auto named = classes_.find(rule->class_name);
    const auto error = rule->problem(named == classes_.end() ? nullptr : &named->second->selectors);
    if (error.empty()) {
      rules_.emplace(rule->pool, rule);
    } else {
      rule_errors_[name] = "Evicts no pod that has its device as an extended resource: " + error;
    }
  }
}

std::vector<const DeviceSlice*> Taints::pool_of(const AllocatedDevice& device) const {
  const auto found = pools_.find({device.driver, device.pool});
  if (found == pools_.end()) return {};
  std::vector<const DeviceSlice*> newest;
  for (const auto& [name, slice] : found->second) {
    if (!newest.empty() && newest[0]->generation < slice->generation) newest.clear();
    if (newest.empty() || newest[0]->generation == slice->generation) newest.push_back(slice.get());
  }
  return newest;
}

const PublishedDevice* Taints::published(const AllocatedDevice& device) const {
  for (const auto* slice : pool_of(device)) {
    for (const auto& candidate : slice->devices) {
      if (candidate.name == device.name) return &candidate;
    }
  }
  return nullptr;
}

std::optional<std::string> Taints::node_of(const AllocatedDevice& device) const {
  std::set<std::string> nodes;
  for (const auto* slice : pool_of(device)) nodes.insert(slice->node_name);
  return nodes.size() == 1 ? std::optional(*nodes.begin()) : std::nullopt;
}

bool Taints::selects(const TaintRule& rule, const AllocatedDevice& device,
                     const PublishedDevice* details) {
  if (!rule.names(device.driver, device.name)) return false;
  const auto all_match = [&](const std::vector<cel::Selector>& selectors) {
    return std::ranges::all_of(selectors, [&](const cel::Selector& selector) {
      return details != nullptr && selector.matches(device.driver, *details);
    });
  };
  try {
    // The class first, since the rule's own selectors may count on its attributes.
    return (rule.class_name.empty() || all_match(classes_.at(rule.class_name)->selectors)) &&
           all_match(rule.selectors);
  } catch (const Error& error) {
    failures_.try_emplace(rule.meta.name,
                          fmt::format("Evicts no pod that has {} as an extended resource: {}",
                                      id_of(device), error.what()));
    return false;
  }
}

std::vector<SourcedTaint> Taints::on(const AllocatedDevice& device) {
  std::vector<SourcedTaint> found;
  const auto* details = published(device);
  if (details != nullptr) {
    for (const auto& taint : details->taints) {
      if (taint.effect == no_execute) found.push_back({taint});
    }
  }
  for (const auto& pool : {device.pool, std::string()}) {
    for (auto [entry, end] = rules_.equal_range(pool); entry != end; ++entry) {
      const auto& rule = entry->second;
      if (selects(*rule, device, details)) found.push_back({rule->taint, rule});
    }
  }
  return found;
}

}  // namespace polydra::controller::eviction
