#include "controller/kubectl/fleet/rules.hpp"

#include "controller/kubectl/fleet/phrases.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

struct UsableRule {
  const eviction::TaintRule* rule;
  /// The class's come first, since the rule's own may count on its attributes.
  std::vector<cel::Selector> selectors;
  std::string first_failure{};

  bool selects(const Pool& pool, const Offer& offer, SelectorMemo& memo) {
    if (!rule->names(pool.driver, offer.details.name)) return false;
    return std::ranges::all_of(selectors, [&](const cel::Selector& selector) {
      if (!offer.described) return false;
      const auto& outcome = memo.outcome(selector, pool, offer);
      if (first_failure.empty() && !outcome.failure.empty()) {
        first_failure = fmt::format("{} of {}: {}", offer.details.name, pool.name, outcome.failure);
      }
      return outcome.matches;
    });
  }
};

void apply_to_pool(UsableRule& usable, Pool& pool, SelectorMemo& memo) {
  for (auto& offer : pool.offers) {
    if (usable.selects(pool, offer, memo))
      offer.taints.push_back({usable.rule->taint, usable.rule->meta.name});
  }
}

}  // namespace

DeviceClass DeviceClass::parse(const Json& object) {
  const auto& spec = member(object, "spec");
  return {spec, cel::selectors_in(spec), parse_meta(object).created};
}

std::vector<std::string> apply_rules(const Rules& rules, const std::optional<Classes>& classes,
                                     std::vector<Pool>& pools) {
  std::vector<std::string> notes;
  // By the pool that they name, if any, since there may be a rule for each node.
  std::multimap<std::string, UsableRule> by_pool;
  for (const auto& rule : rules) {
    const auto* named = classes ? entry_of(*classes, rule.class_name) : nullptr;
    const auto problem = !classes && !rule.class_name.empty()
                             ? "it names a class, and you may not list DeviceClasses"
                             : rule.problem(named != nullptr ? &named->selectors : nullptr);
    if (!problem.empty()) {
      notes.push_back(
          fmt::format("the DeviceTaintRule {} is left out: {}", rule.meta.name, problem));
      continue;
    }
    UsableRule usable{&rule, named != nullptr ? named->selectors : std::vector<cel::Selector>()};
    std::ranges::copy(rule.selectors, std::back_inserter(usable.selectors));
    by_pool.emplace(rule.pool, std::move(usable));
  }
  SelectorMemo memo;
  for (auto& pool : pools) {
    for (const auto& name : {pool.name, std::string()}) {
      for (auto [entry, end] = by_pool.equal_range(name); entry != end; ++entry)
        apply_to_pool(entry->second, pool, memo);
    }
  }
  for (const auto& [pool, usable] : by_pool) {
    if (usable.first_failure.empty()) continue;
    notes.push_back(
        fmt::format("the DeviceTaintRule {} skips the devices on which it fails, such as {}",
                    usable.rule->meta.name, usable.first_failure));
  }
  return notes;
}

}  // namespace polydra::controller::kubectl::fleet
