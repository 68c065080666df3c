#include "controller/cel/value.hpp"

#include <algorithm>

namespace polydra::controller::cel {

std::string_view Value::type_name() const {
  constexpr std::array names{"a bool",    "an int", "a string", "a quantity",
                             "a version", "a list", "a map",    "an optional"};
  static_assert(names.size() == std::variant_size_v<decltype(held)>);
  return names.at(held.index());
}

Value list_of(std::vector<Value> items) {
  return {List{std::make_shared<const std::vector<Value>>(std::move(items))}};
}

Value map_of(std::map<std::string, Value> entries, bool of_domains) {
  return {
      Map{std::make_shared<const std::map<std::string, Value>>(std::move(entries)), of_domains}};
}

void Budget::spend_on(const Value& value) {
  std::size_t bytes = 0;
  if (const auto* text = value.get_if<std::string>()) bytes = text->size();
  if (const auto* version = value.get_if<Semver>()) {
    for (const auto& identifier : version->prerelease) bytes += 16 + identifier.size();
  }
  spend(1 + bytes / 16);
}

bool are_equal(const Value& left, const Value& right, Budget& budget) {
  budget.spend_on(left);
  // Kubernetes' own types refuse to be compared with others, where CEL's are just unequal.
  if (const auto* quantity = left.get_if<Quantity>())
    return quantity->nanos == right.as<Quantity>().nanos;
  if (const auto* version = left.get_if<Semver>()) return version->compare(right.as<Semver>()) == 0;
  if (left.held.index() != right.held.index()) return false;
  if (const auto* truth = left.get_if<bool>()) return *truth == right.as<bool>();
  if (const auto* number = left.get_if<std::int64_t>()) return *number == right.as<std::int64_t>();
  if (const auto* text = left.get_if<std::string>()) return *text == right.as<std::string>();
  if (const auto* list = left.get_if<List>()) {
    const auto& others = *right.as<List>().items;
    return std::equal(
        list->items->begin(), list->items->end(), others.begin(), others.end(),
        [&](const Value& one, const Value& other) { return are_equal(one, other, budget); });
  }
  throw Error("cannot compare {} with another", left.type_name());
}

Optional look_up(const Value& container, const Value& key) {
  if (const auto* list = container.get_if<List>()) {
    const auto index = static_cast<std::size_t>(key.as<std::int64_t>());
    if (index >= list->items->size()) return {};
    return {{list->items, &(*list->items)[index]}};
  }
  const auto& map = container.as<Map>();
  const auto found = map.entries->find(key.as<std::string>());
  if (found != map.entries->end()) return {{map.entries, &found->second}};
  return {map.of_domains ? std::make_shared<const Value>(map_of({})) : nullptr};
}

}  // namespace polydra::controller::cel
