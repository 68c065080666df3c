#include <re2/re2.h>

#include <algorithm>
#include <limits>

#include "controller/cel/syntax.hpp"
#include "core/base/text.hpp"

namespace polydra::controller::cel {
namespace {

using Int = std::int64_t;
using Text = std::string;
/// Holds the result of any operation on two Ints.
using Wide = Quantity::Nanos;

template <class Type>
Int order_of(const Type& left, const Type& right) {
  return static_cast<Int>(right < left) - static_cast<Int>(left < right);
}

/// For <, <=, > and >=, which take neither quantities nor versions.
Int plain_order(const Arguments& pair) {
  if (const auto* text = pair[0].get_if<Text>()) return order_of(*text, pair[1].as<Text>());
  return order_of(pair[0].as<Int>(), pair[1].as<Int>());
}

Int method_order(const Arguments& pair) {
  if (const auto* version = pair[0].get_if<Semver>()) return version->compare(pair[1].as<Semver>());
  return order_of(pair[0].as<Quantity>().nanos, pair[1].as<Quantity>().nanos);
}

Wide widened(const Value& value) { return value.as<Int>(); }

Value narrowed(Wide number) {
  if (number < std::numeric_limits<Int>::min() || number > std::numeric_limits<Int>::max())
    throw Error("an int overflows");
  return {static_cast<Int>(number)};
}

Wide divisor(const Value& value) {
  if (value.as<Int>() == 0) throw Error("division by zero");
  return widened(value);
}

Wide nanos_in(const Value& value) {
  const auto* number = value.get_if<Int>();
  return number != nullptr ? *number * Quantity::one : value.as<Quantity>().nanos;
}

Value sum(const Arguments& pair, Budget& budget) {
  if (const auto* text = pair[0].get_if<Text>()) return {*text + pair[1].as<Text>()};
  if (pair[0].get_if<List>() == nullptr) return narrowed(widened(pair[0]) + widened(pair[1]));
  std::vector<Value> items;
  for (const auto& list : pair) {
    for (const auto& item : *list.as<List>().items) budget.spend_on(items.emplace_back(item));
  }
  return list_of(std::move(items));
}

/// Where == fails on a quantity or version and another type, Kubernetes' != is true.
Value differ(const Arguments& pair, Budget& budget) {
  return {pair[0].held.index() != pair[1].held.index() || !are_equal(pair[0], pair[1], budget)};
}

Value is_in(const Arguments& pair, Budget& budget) {
  if (const auto* map = pair[1].get_if<Map>()) return {map->entries->contains(pair[0].as<Text>())};
  const auto& items = *pair[1].as<List>().items;
  return {std::ranges::any_of(items,
                              [&](const Value& item) { return are_equal(pair[0], item, budget); })};
}

Value optional_entry(const Arguments& pair, Budget& /*budget*/) {
  const auto* optional = pair[0].get_if<Optional>();
  if (optional == nullptr) return {look_up(pair[0], pair[1])};
  return {optional->content ? look_up(*optional->content, pair[1]) : Optional{}};
}

Value entry(const Arguments& pair, Budget& budget) {
  if (pair[0].get_if<Optional>() != nullptr) return optional_entry(pair, budget);
  if (const auto found = look_up(pair[0], pair[1]).content) return *found;
  if (const auto* key = pair[1].get_if<Text>()) throw NoSuchKey(*key);
  throw Error("no such index: {}", pair[1].as<Int>());
}

Value has_entry(const Arguments& pair, Budget& budget) {
  return {optional_entry(pair, budget).as<Optional>().content != nullptr};
}

Value size_of(const Arguments& one, Budget& /*budget*/) {
  if (const auto* list = one[0].get_if<List>()) return narrowed(list->items->size());
  if (const auto* map = one[0].get_if<Map>()) return narrowed(map->entries->size());
  const auto& text = one[0].as<Text>();
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
  return narrowed(std::ranges::count_if(text, starts_character));
}

Value matches_pattern(const Arguments& pair, Budget& budget) {
  const auto& text = pair[0].as<Text>();
  budget.spend(1000);
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(256 << 10);
  const RE2 pattern(pair[1].as<Text>(), options);
  if (!pattern.ok()) throw Error("bad pattern: {}", core::printable(pattern.error(), 200));
  budget.spend(static_cast<std::size_t>(pattern.ProgramSize()) * (1 + text.size() / 16));
  return {RE2::PartialMatch(text, pattern)};
}

Value to_int(const Arguments& one, Budget& /*budget*/) {
  const auto* text = one[0].get_if<Text>();
  if (text == nullptr) return {one[0].as<Int>()};
  if (const auto number = core::parse_int(*text)) return {*number};
  throw Error("{} is not an int", core::quote(*text));
}

Value to_string(const Arguments& one, Budget& /*budget*/) {
  if (const auto* number = one[0].get_if<Int>()) return {std::to_string(*number)};
  if (const auto* truth = one[0].get_if<bool>()) return {Text(*truth ? "true" : "false")};
  return {one[0].as<Text>()};
}

Value as_integer(const Arguments& one, Budget& /*budget*/) {
  const auto nanos = one[0].as<Quantity>().nanos;
  if (nanos % Quantity::one != 0) throw Error("the quantity is not a whole number");
  return narrowed(nanos / Quantity::one);
}

Value content_of(const Arguments& given, Budget& /*budget*/) {
  if (const auto& content = given[0].as<Optional>().content) return *content;
  if (given.size() == 1) throw Error("the optional has no value");
  return given[1];
}

using Table = std::map<std::pair<std::string_view, std::size_t>, Function>;
using In = const Arguments&;

Table operators() {
  return {
      {{"!", 1}, [](In in, Budget&) { return Value{!in[0].as<bool>()}; }},
      {{"-", 1}, [](In in, Budget&) { return narrowed(-widened(in[0])); }},
      {{"==", 2}, [](In in, Budget& budget) { return Value{are_equal(in[0], in[1], budget)}; }},
      {{"!=", 2}, differ},
      {{"<", 2}, [](In in, Budget&) { return Value{plain_order(in) < 0}; }},
      {{"<=", 2}, [](In in, Budget&) { return Value{plain_order(in) <= 0}; }},
      {{">", 2}, [](In in, Budget&) { return Value{plain_order(in) > 0}; }},
      {{">=", 2}, [](In in, Budget&) { return Value{plain_order(in) >= 0}; }},
      {{"in", 2}, is_in},
      {{"+", 2}, sum},
      {{"-", 2}, [](In in, Budget&) { return narrowed(widened(in[0]) - widened(in[1])); }},
      {{"*", 2}, [](In in, Budget&) { return narrowed(widened(in[0]) * widened(in[1])); }},
      {{"/", 2}, [](In in, Budget&) { return narrowed(widened(in[0]) / divisor(in[1])); }},
      {{"%", 2}, [](In in, Budget&) { return narrowed(widened(in[0]) % divisor(in[1])); }},
      {{"[]", 2}, entry},
      {{"[?]", 2}, optional_entry},
      {{"has[]", 2}, has_entry},
  };
}

Table standard_functions() {
  return {
      {{"size", 1}, size_of},
      {{".size", 1}, size_of},
      {{"int", 1}, to_int},
      {{"string", 1}, to_string},
      {{"matches", 2}, matches_pattern},
      {{".matches", 2}, matches_pattern},
      {{".startsWith", 2},
       [](In in, Budget&) { return Value{in[0].as<Text>().starts_with(in[1].as<Text>())}; }},
      {{".endsWith", 2},
       [](In in, Budget&) { return Value{in[0].as<Text>().ends_with(in[1].as<Text>())}; }},
      {{".contains", 2},
       [](In in, Budget& budget) {
         budget.spend(in[0].as<Text>().size() * in[1].as<Text>().size() / 256);
         return Value{in[0].as<Text>().find(in[1].as<Text>()) != Text::npos};
       }},
      {{".lowerAscii", 1},
       [](In in, Budget&) { return Value{core::lower_case(in[0].as<Text>())}; }},
      {{".upperAscii", 1},
       [](In in, Budget&) { return Value{core::upper_case(in[0].as<Text>())}; }},
      {{".hasValue", 1},
       [](In in, Budget&) { return Value{in[0].as<Optional>().content != nullptr}; }},
      {{".value", 1}, content_of},
      {{".orValue", 2}, content_of},
  };
}

Table kubernetes_functions() {
  return {
      {{"quantity", 1}, [](In in, Budget&) { return Value{Quantity::parse(in[0].as<Text>())}; }},
      {{"semver", 1}, [](In in, Budget&) { return Value{Semver::parse(in[0].as<Text>())}; }},
      {{".compareTo", 2}, [](In in, Budget&) { return Value{method_order(in)}; }},
      {{".isLessThan", 2}, [](In in, Budget&) { return Value{method_order(in) < 0}; }},
      {{".isGreaterThan", 2}, [](In in, Budget&) { return Value{method_order(in) > 0}; }},
      {{".asInteger", 1}, as_integer},
      {{".add", 2},
       [](In in, Budget&) {
         return Value{Quantity::checked(in[0].as<Quantity>().nanos + nanos_in(in[1]))};
       }},
      {{".sub", 2},
       [](In in, Budget&) {
         return Value{Quantity::checked(in[0].as<Quantity>().nanos - nanos_in(in[1]))};
       }},
      {{".major", 1}, [](In in, Budget&) { return Value{in[0].as<Semver>().numbers[0]}; }},
      {{".minor", 1}, [](In in, Budget&) { return Value{in[0].as<Semver>().numbers[1]}; }},
      {{".patch", 1}, [](In in, Budget&) { return Value{in[0].as<Semver>().numbers[2]}; }},
  };
}

}  // namespace

Function find_function(const std::string& name, std::size_t arguments) {
  static const std::array tables{operators(), standard_functions(), kubernetes_functions()};
  for (const auto& table : tables) {
    if (const auto found = table.find({name, arguments}); found != table.end())
      return found->second;
  }
  return nullptr;
}

}  // namespace polydra::controller::cel
