#include "controller/cel/selector.hpp"

#include <exception>

#include "controller/cel/syntax.hpp"

namespace polydra::controller::cel {
namespace {

/// Throws where CEL gives an error, and where an evaluation would exceed its Budget.
class Evaluator {
 public:
  /// The body's value, with one more variable.
  Value with(Value variable, const Expression& body) {
    budget_.spend_on(variable);
    const Scope scope(variables_, std::move(variable));
    return value_of(body);
  }

 private:
  using Kind = Expression::Kind;

  class Scope {
   public:
    Scope(std::vector<Value>& variables, Value added) : variables_(variables) {
      variables.push_back(std::move(added));
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { variables_.pop_back(); }

   private:
    std::vector<Value>& variables_;
  };

  Value value_of(const Expression& expression) {
    auto value = computed(expression);
    budget_.spend_on(value);
    return value;
  }

  Value computed(const Expression& expression) {
    const auto& operands = expression.operands;
    switch (expression.kind) {
      case Kind::literal:
        return expression.literal;
      case Kind::variable:
        return variables_.at(expression.variable);
      case Kind::list:
        return list_of(values_of(operands));
      case Kind::call:
        return expression.function(values_of(operands), budget_);
      case Kind::conjunction:
      case Kind::disjunction:
        return decided_by(expression.kind == Kind::disjunction, operands,
                          [&](const Expression& operand) { return value_of(operand); });
      case Kind::conditional:
        return value_of(operands[value_of(operands[0]).as<bool>() ? 1 : 2]);
      case Kind::bind:
        return with(value_of(operands[0]), operands[1]);
      default:
        return looped(expression.kind, range_of(value_of(operands[0])), operands[1]);
    }
  }

  std::vector<Value> values_of(const std::vector<Expression>& operands) {
    std::vector<Value> values;
    values.reserve(operands.size());
    for (const auto& operand : operands) values.push_back(value_of(operand));
    return values;
  }

  /// One decisive operand settles the result, wherever it stands and whatever errors the others
  /// give.
  template <class Item, class Evaluate>
  Value decided_by(bool decisive, const std::vector<Item>& items, Evaluate evaluate_one) {
    std::exception_ptr failure;
    for (const auto& item : items) {
      try {
        if (evaluate_one(item).template as<bool>() == decisive) return {decisive};
      } catch (const OverBudget&) {
        throw;
      } catch (const Error&) {
        budget_.spend(100);
        if (!failure) failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return {!decisive};
  }

  /// A list's items or a map's keys.
  std::vector<Value> range_of(const Value& subject) {
    std::vector<Value> range;
    if (const auto* map = subject.get_if<Map>()) {
      for (const auto& entry : *map->entries) range.push_back({entry.first});
    } else {
      range = *subject.as<List>().items;
    }
    for (const auto& item : range) budget_.spend_on(item);
    return range;
  }

  Value looped(Kind kind, const std::vector<Value>& range, const Expression& body) {
    if (kind == Kind::all || kind == Kind::exists)
      return decided_by(kind == Kind::exists, range,
                        [&](const Value& item) { return with(item, body); });
    std::vector<Value> results;
    for (const auto& item : range) {
      auto result = with(item, body);
      if (kind == Kind::map) {
        results.push_back(std::move(result));
      } else if (result.as<bool>()) {
        results.push_back(item);
      }
    }
    return kind == Kind::exists_one ? Value{results.size() == 1} : list_of(std::move(results));
  }

  std::vector<Value> variables_;
  Budget budget_;
};

Value value_from(const DeviceAttribute& attribute) {
  using Type = DeviceAttribute::Type;
  if (attribute.type == Type::string) return {attribute.text};
  if (attribute.type == Type::boolean) return {attribute.text == "true"};
  if (attribute.type == Type::version) return {Semver::parse(attribute.text)};
  if (const auto number = core::parse_int(attribute.text)) return {*number};
  throw Error("{} is not an int", quote(attribute.text));
}

Value value_from(const std::string& capacity) { return {Quantity::parse(capacity)}; }

/// A name without a domain is in the driver's.
template <class Published>
Value by_domain(const std::string& driver, const std::map<std::string, Published>& published) {
  std::map<std::string, std::map<std::string, Value>> grouped;
  for (const auto& [name, value] : published) {
    const auto slash = name.find('/');
    const bool bare = slash == std::string::npos;
    grouped[bare ? driver : name.substr(0, slash)][name.substr(bare ? 0 : slash + 1)] =
        value_from(value);
  }
  std::map<std::string, Value> domains;
  for (auto& [domain, entries] : grouped) domains[domain] = map_of(std::move(entries));
  return map_of(std::move(domains), true);
}

/// The keys of an expression such as device.attributes["a"].b. Nothing for any other expression.
std::optional<std::vector<std::string>> path_from_device(const Expression& expression) {
  if (expression.kind == Expression::Kind::variable && expression.variable == 0)
    return std::vector<std::string>();
  const auto is_call = [&](const char* name) {
    return expression.function == find_function(name, 2);
  };
  if (!is_call("[]") && !is_call("[?]") && !is_call("has[]")) return std::nullopt;
  const auto* key = expression.operands[1].literal.get_if<std::string>();
  auto path = key != nullptr ? path_from_device(expression.operands[0]) : std::nullopt;
  if (path) path->push_back(*key);
  return path;
}

/// Returns false where the expression uses the device, or one of its maps, as a whole.
bool add_fields(const Expression& expression, std::vector<FieldName>& fields) {
  const auto path = path_from_device(expression);
  if (!path) {
    return std::ranges::all_of(expression.operands,
                               [&](const Expression& one) { return add_fields(one, fields); });
  }
  if (path->empty()) return false;
  const auto& keys = *path;
  if (keys[0] != "attributes" && keys[0] != "capacity") return true;
  if (keys.size() < 3) return false;
  FieldName field{keys[0] == "capacity", keys[1], keys[2]};
  if (std::ranges::count(fields, field) == 0) fields.push_back(std::move(field));
  return true;
}

}  // namespace

Selector::Selector(std::string text) : text_(std::move(text)) {
  try {
    expression_ = std::make_shared<const Expression>(parse_expression(text_));
  } catch (const Error& error) {
    problem_ = described(error);
  }
}

bool Selector::matches(const std::string& driver, const PublishedDevice& device) const {
  const auto found = outcome(driver, device);
  if (!found.failure.empty()) throw Error("{}", found.failure);
  return found.matches;
}

Outcome Selector::outcome(const std::string& driver, const PublishedDevice& device) const {
  if (!expression_) return {.failure = problem_};
  try {
    auto variable = map_of({{"driver", {driver}},
                            {"allowMultipleAllocations", {device.shareable}},
                            {"attributes", by_domain(driver, device.attributes)},
                            {"capacity", by_domain(driver, device.capacities)}});
    return {Evaluator().with(std::move(variable), *expression_).as<bool>()};
  } catch (const NoSuchKey& error) {
    return {false, described(error), error.key()};
  } catch (const Error& error) {
    return {false, described(error)};
  }
}

std::optional<std::vector<FieldName>> Selector::fields() const {
  std::vector<FieldName> found;
  if (expression_ && !add_fields(*expression_, found)) return std::nullopt;
  return found;
}

std::string Selector::described(const Error& error) const {
  return fmt::format("cannot evaluate {}: {}", quote(text_), error.what());
}

std::vector<Selector> selectors_in(const Json& holder) {
  std::vector<Selector> selectors;
  for (const auto& selector : items_of(holder, "selectors"))
    selectors.emplace_back(text_of(member(selector, "cel"), "expression"));
  return selectors;
}

}  // namespace polydra::controller::cel
