#include "controller/eviction/taint_rule.hpp"

namespace polydra::controller::eviction {
namespace {

/// One that is not CEL becomes an empty expression, which cannot be evaluated.
std::vector<cel::Selector> selectors_in(const Json& holder) {
  std::vector<cel::Selector> selectors;
  for (const auto& selector : items_of(holder, "selectors"))
    selectors.emplace_back(text_of(member(selector, "cel"), "expression"));
  return selectors;
}

}  // namespace

std::optional<TaintRule> TaintRule::parse(const Json& object) {
  const auto& spec = member(object, "spec");
  const auto& selector = member(spec, "deviceSelector");
  auto taint = parse_device_taint(member(spec, "taint"));
  if (taint.effect != no_execute || !selector.is_object()) return std::nullopt;
  const auto meta = parse_meta(object);
  TaintRule rule{{{"", meta.name}, meta.uid}, std::move(taint),
                 text_of(selector, "driver"), text_of(selector, "pool"),
                 text_of(selector, "device"), text_of(selector, "deviceClassName"),
                 selectors_in(selector)};
  static const std::set<std::string> known{"driver", "pool", "device", "deviceClassName",
                                           "selectors"};
  for (const auto& field : members_of(spec, "deviceSelector")) {
    if (!known.contains(field.first)) rule.unknown_field = field.first;
  }
  return rule;
}

std::optional<ClassSelectors> ClassSelectors::parse(const Json& object) {
  return ClassSelectors{selectors_in(member(object, "spec"))};
}

}  // namespace polydra::controller::eviction
