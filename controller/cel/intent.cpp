#include "controller/cel/intent.hpp"

#include <algorithm>

#include "controller/cel/syntax.hpp"

namespace polydra::controller::cel {
namespace {

/// What an expression can come to. One that can be neither true nor false, and has no value, fails.
struct Possible {
  enum class Part { none, device, domains };

  std::optional<Value> value{};
  bool can_be_true = true;
  bool can_be_false = true;
  /// `domains` is the device's attributes or its capacity.
  Part part = Part::none;

  static Possible known(Value value) {
    const auto* truth = value.get_if<bool>();
    const bool is_true = truth != nullptr && *truth;
    const bool is_false = truth != nullptr && !*truth;
    return {std::move(value), is_true, is_false};
  }
  static Possible failure() { return {std::nullopt, false, false}; }

  [[nodiscard]] bool fails() const { return !value && !can_be_true && !can_be_false; }
  [[nodiscard]] bool is(bool truth) const { return value && can_be(truth); }
  [[nodiscard]] bool can_be(bool truth) const { return truth ? can_be_true : can_be_false; }
};

/// A device of which only the driver is known, and the domains in which it publishes nothing.
struct ImaginedDevice {
  std::string driver;
  std::function<bool(const std::string& domain)> lacks;
};

class PartialEvaluator {
 public:
  PartialEvaluator(ImaginedDevice device, Budget& budget)
      : device_(std::move(device)), budget_(budget) {}

  bool can_match(const std::vector<Expression>& selectors) {
    return std::ranges::all_of(selectors,
                               [&](const Expression& one) { return of(one).can_be_true; });
  }

 private:
  using Kind = Expression::Kind;
  using Part = Possible::Part;

  Possible of(const Expression& expression) {
    auto possible = computed(expression);
    budget_.spend(1);
    if (possible.value) budget_.spend_on(*possible.value);
    return possible;
  }

  Possible computed(const Expression& expression) {
    const auto& operands = expression.operands;
    switch (expression.kind) {
      case Kind::literal:
        return Possible::known(expression.literal);
      case Kind::variable:
        return variables_.at(expression.variable);
      case Kind::list:
      case Kind::call:
        return called(expression, each_of(operands));
      case Kind::conjunction:
      case Kind::disjunction:
        return decided_by(expression.kind == Kind::disjunction, each_of(operands));
      case Kind::conditional:
        return chosen(of(operands[0]), operands[1], operands[2]);
      case Kind::bind:
        return with(of(operands[0]), operands[1]);
      case Kind::unknown:
        return {};
      default:
        return looped(expression.kind, of(operands[0]), operands[1]);
    }
  }

  std::vector<Possible> each_of(const std::vector<Expression>& operands) {
    std::vector<Possible> all;
    all.reserve(operands.size());
    for (const auto& operand : operands) all.push_back(of(operand));
    return all;
  }

  Possible with(Possible variable, const Expression& body) {
    variables_.push_back(std::move(variable));
    auto result = of(body);
    variables_.pop_back();
    return result;
  }

  static Possible decided_by(bool decisive, const std::vector<Possible>& operands) {
    using std::ranges::all_of;
    using std::ranges::any_of;
    if (any_of(operands, [&](const auto& one) { return one.is(decisive); }))
      return Possible::known({decisive});
    if (all_of(operands, [&](const auto& one) { return one.is(!decisive); }))
      return Possible::known({!decisive});
    const bool by_one = any_of(operands, [&](const auto& one) { return one.can_be(decisive); });
    const bool by_all = all_of(operands, [&](const auto& one) { return one.can_be(!decisive); });
    return {std::nullopt, decisive ? by_one : by_all, decisive ? by_all : by_one};
  }

  Possible chosen(const Possible& condition, const Expression& then, const Expression& otherwise) {
    auto first = condition.can_be_true ? of(then) : Possible::failure();
    auto second = condition.can_be_false ? of(otherwise) : Possible::failure();
    if (first.fails()) return second;
    if (second.fails()) return first;
    const Possible either{std::nullopt, first.can_be_true || second.can_be_true,
                          first.can_be_false || second.can_be_false};
    return either.fails() ? Possible{} : either;
  }

  Possible looped(Kind kind, const Possible& subject, const Expression& body) {
    if (subject.fails()) return subject;
    const auto* list = subject.value ? subject.value->get_if<List>() : nullptr;
    if (list == nullptr || (kind != Kind::all && kind != Kind::exists)) return {};
    std::vector<Possible> results;
    for (const auto& item : *list->items) results.push_back(with(Possible::known(item), body));
    return decided_by(kind == Kind::exists, results);
  }

  Possible called(const Expression& call, const std::vector<Possible>& operands) {
    if (std::ranges::any_of(operands, &Possible::fails)) return Possible::failure();
    Arguments arguments;
    for (const auto& operand : operands) {
      if (operand.value) arguments.push_back(*operand.value);
    }
    if (arguments.size() < operands.size()) return partly_known(call.function, operands);
    return call.kind == Kind::list ? Possible::known(list_of(std::move(arguments)))
                                   : applied(call.function, arguments);
  }

  Possible applied(Function function, const Arguments& arguments) {
    try {
      return Possible::known(function(arguments, budget_));
    } catch (const OverBudget&) {
      throw;
    } catch (const Error&) {
      budget_.spend(100);
      return Possible::failure();
    }
  }

  Possible partly_known(Function function, const std::vector<Possible>& operands) {
    if (function == find_function("!", 1))
      return {std::nullopt, operands[0].can_be_false, operands[0].can_be_true};
    if (function == nullptr || operands.size() != 2) return {};
    const bool is_in = function == find_function("in", 2);
    const auto part = operands[is_in ? 1 : 0].part;
    const auto& given = operands[is_in ? 0 : 1].value;
    const auto* key = given ? given->get_if<std::string>() : nullptr;
    if (key == nullptr) return {};
    if (part == Part::device && function == find_function("[]", 2)) {
      if (*key == "driver") return Possible::known({device_.driver});
      if (*key == "attributes" || *key == "capacity") return {.part = Part::domains};
    }
    if (part != Part::domains || !device_.lacks(*key)) return {};
    const auto none = map_of({}, true);
    return applied(function, is_in ? Arguments{*given, none} : Arguments{none, *given});
  }

  const ImaginedDevice device_;
  std::vector<Possible> variables_{{.part = Part::device}};
  Budget& budget_;
};

bool wants_value(const Expression& expression, const std::string& start, bool is_negated) {
  if (const auto* text = expression.literal.get_if<std::string>())
    return !is_negated && text->starts_with(start);
  if (expression.function == find_function("!", 1) || expression.function == find_function("!=", 2))
    is_negated = !is_negated;
  return std::ranges::any_of(expression.operands, [&](const Expression& one) {
    return wants_value(one, start, is_negated);
  });
}

}  // namespace

std::vector<std::string> expressions_of(const Json& holder) {
  std::vector<std::string> expressions;
  for (const auto& selector : items_of(holder, "selectors"))
    expressions.push_back(text_of(member(selector, "cel"), "expression"));
  return expressions;
}

bool DriverMatcher::selects(const std::vector<std::string>& expressions) {
  std::vector<Expression> selectors;
  for (const auto& text : expressions) {
    budget_.spend(100 + text.size());
    selectors.push_back(parse_outline(text));
  }
  const std::string stranger = "another.invalid";
  // A domain that is neither driver's may be a shared one, such as resource.kubernetes.io, or that
  // of a third driver, which the selectors accept as well. So both are tried.
  for (const bool has_other_domains : {true, false}) {
    const auto can_match = [&](const std::string& own, const std::string& other) {
      const auto lacks = [&](const std::string& domain) {
        return domain == other || (domain != own && !has_other_domains);
      };
      return PartialEvaluator({own, lacks}, budget_).can_match(selectors);
    };
    if (can_match(driver_, stranger) && !can_match(stranger, driver_)) return true;
  }
  return false;
}

bool DriverMatcher::matches(const Json& request, const Json& class_spec) {
  if (text_of(request, "deviceClassName") == driver_ ||
      (!resource_.empty() && text_of(class_spec, "extendedResourceName") == resource_)) {
    return true;
  }
  const auto key = to_text(request);
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  auto expressions = expressions_of(class_spec);
  for (auto& own : expressions_of(request)) expressions.push_back(std::move(own));
  try {
    return verdicts_[key] = selects(expressions);
  } catch (const OverBudget&) {
    throw Error(
        "the CEL selectors of the pod's claims cost too much to tell which are for {}; simplify "
        "them, or use the DeviceClass {}",
        driver_, driver_);
  }
}

bool asks_for_value(const std::vector<std::string>& expressions, const std::string& start) {
  return std::ranges::any_of(expressions, [&](const std::string& text) {
    return text.find(start) != std::string::npos && wants_value(parse_outline(text), start, false);
  });
}

}  // namespace polydra::controller::cel
