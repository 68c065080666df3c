#include "controller/cel/syntax.hpp"

#include <algorithm>
#include <charconv>

#include "core/base/text.hpp"

namespace polydra::controller::cel {
namespace {

using Kind = Expression::Kind;
using Operands = std::vector<Expression>;

/// The API server accepts no longer expression.
constexpr std::size_t max_expression_length = 10'240;
/// Parsing and evaluating recurse, so nesting is limited.
constexpr std::size_t max_expression_depth = 64;
/// Each operand that cannot be parsed costs an exception, so their number is limited.
constexpr std::size_t max_unknowns = 64;

template <class... Parts>
Operands operands_of(Parts... parts) {
  Operands operands;
  (operands.push_back(std::move(parts)), ...);
  return operands;
}

bool is_word_character(char c) { return core::is_alphanumeric(c) || c == '_'; }

class Parser {
 public:
  Parser(std::string_view text, std::size_t unknowns) : rest_(text), unknowns_left_(unknowns) {}

  Expression whole() {
    auto parsed = expression();
    skip_space();
    if (!rest_.empty()) refuse("unknown syntax");
    return parsed;
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw Error("{} {}", problem,
                rest_.empty() ? "at the end" : "before " + core::quote(core::shortened(rest_, 20)));
  }

  void skip_space() {
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\f"), rest_.size()));
      if (!rest_.starts_with("//")) return;
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    }
  }

  bool take(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    const auto after = rest_.substr(token.size());
    if (is_word_character(token.back()) && !after.empty() && is_word_character(after[0]))
      return false;
    rest_ = after;
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(fmt::format("expected \"{}\"", token));
  }

  std::string word() {
    skip_space();
    std::string taken(rest_.begin(),
                      std::find_if_not(rest_.begin(), rest_.end(), is_word_character));
    if (taken.empty()) refuse("unknown syntax");
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[nodiscard]] Expression node(Kind kind, Operands operands) const {
    Expression made{kind, std::move(operands)};
    for (const auto& operand : made.operands)
      made.height = std::max(made.height, operand.height + 1);
    if (made.height > max_expression_depth) refuse("too much nesting");
    return made;
  }

  [[nodiscard]] Expression call(const std::string& name, Operands operands) const {
    auto made = node(Kind::call, std::move(operands));
    made.function = find_function(name, made.operands.size());
    if (made.function == nullptr) refuse(fmt::format("unknown function {}", core::quote(name)));
    return made;
  }

  Expression expression() {
    if (++depth_ > max_expression_depth) refuse("too much nesting");
    auto parsed = logic(Kind::disjunction);
    if (take("?")) {
      auto then = expression();
      expect(":");
      parsed =
          node(Kind::conditional, operands_of(std::move(parsed), std::move(then), expression()));
    }
    --depth_;
    return parsed;
  }

  /// One node for a whole chain, so that a long list of alternatives is not a deep one.
  Expression logic(Kind kind) {
    const bool outer = kind == Kind::disjunction;
    Operands operands;
    do {
      operands.push_back(outer ? logic(Kind::conjunction) : relation());
    } while (take(outer ? "||" : "&&"));
    return operands.size() == 1 ? std::move(operands[0]) : node(kind, std::move(operands));
  }

  Expression relation() {
    const auto start = rest_;
    const auto depth = depth_;
    const auto variables = variables_.size();
    try {
      return binary(0);
    } catch (const Error&) {
      if (unknowns_left_ == 0) throw;
      --unknowns_left_;
    }
    rest_ = start;
    depth_ = depth;
    variables_.resize(variables);
    skip_relation();
    return {.kind = Kind::unknown};
  }

  void skip_relation() {
    std::size_t brackets = 0;
    for (char last = ' '; skip_space(), !rest_.empty();) {
      const auto is_among = [&](std::string_view set) { return set.find(rest_[0]) != set.npos; };
      if (brackets == 0 && is_among("&|)]},:?") && last != '.') return;
      if (is_among("([{")) ++brackets;
      if (is_among(")]}") && brackets > 0) --brackets;
      const bool is_raw = last == 'r' || last == 'R';
      last = rest_[0];
      if (at_quote()) {
        skip_string(is_raw);
      } else {
        rest_.remove_prefix(1);
      }
    }
  }

  void skip_string(bool raw) {
    const auto delimiter = opening_quote();
    while (!rest_.starts_with(delimiter)) {
      if (string_character() == '\\' && !raw) string_character();
    }
    rest_.remove_prefix(delimiter.size());
  }

  Expression binary(std::size_t level) {
    static const std::vector<std::vector<std::string>> levels{
        {"==", "!=", "<=", ">=", "<", ">", "in"}, {"+", "-"}, {"*", "/", "%"}};
    if (level == levels.size()) return unary();
    const auto& signs = levels[level];
    for (auto left = binary(level + 1);;) {
      const auto sign = std::ranges::find_if(signs, [&](const auto& one) { return take(one); });
      if (sign == signs.end()) return left;
      left = call(*sign, operands_of(std::move(left), binary(level + 1)));
    }
  }

  Expression unary() {
    const std::string sign = take("!") ? "!" : take("-") ? "-" : "";
    std::size_t count = sign.size();
    while (count > 0 && take(sign)) ++count;
    auto operand = suffixed(primary());
    for (; count > 0; --count) operand = call(sign, operands_of(std::move(operand)));
    return operand;
  }

  Expression suffixed(Expression subject) {
    while (true) {
      if (take("[")) {
        const auto* access = take("?") ? "[?]" : "[]";
        subject = call(access, operands_of(std::move(subject), expression()));
        expect("]");
      } else if (take(".")) {
        subject = member(std::move(subject));
      } else {
        return subject;
      }
    }
  }

  Expression member(Expression subject) {
    static const std::map<std::string, Kind> macros{{"all", Kind::all},
                                                    {"exists", Kind::exists},
                                                    {"exists_one", Kind::exists_one},
                                                    {"filter", Kind::filter},
                                                    {"map", Kind::map}};
    const bool optional = take("?");
    const auto name = word();
    if (optional || !take("("))
      return call(optional ? "[?]" : "[]",
                  operands_of(std::move(subject), Expression{.literal = {name}}));
    if (!macros.contains(name))
      return call("." + name, listed(")", operands_of(std::move(subject))));
    auto variable = word();
    return scoped(macros.at(name), std::move(variable), std::move(subject));
  }

  /// From the comma before a macro's body.
  Expression scoped(Kind kind, std::string variable, Expression subject) {
    expect(",");
    variables_.push_back(std::move(variable));
    auto body = expression();
    variables_.pop_back();
    expect(")");
    return node(kind, operands_of(std::move(subject), std::move(body)));
  }

  Operands listed(std::string_view end, Operands operands = {}) {
    while (!take(end)) {
      operands.push_back(expression());
      if (take(",")) continue;
      expect(end);
      break;
    }
    return operands;
  }

  Expression primary() {
    if (take("(")) {
      auto inner = expression();
      expect(")");
      return inner;
    }
    if (take("[")) return node(Kind::list, listed("]"));
    if (at_quote()) return string_literal(false);
    const auto name = word();
    if (core::is_digit(name[0])) return int_literal(name);
    if ((name == "r" || name == "R") && at_quote()) return string_literal(true);
    if (name == "true" || name == "false") return {.literal = {name == "true"}};
    if (take("(")) return name == "has" ? presence_test() : call(name, listed(")"));
    return named(name);
  }

  Expression named(const std::string& name) {
    for (auto number = variables_.size(); number-- > 0;) {
      if (variables_[number] == name) return {.kind = Kind::variable, .variable = number};
    }
    if (name != "cel" || !take(".") || !take("bind") || !take("("))
      refuse(fmt::format("unknown name {}", core::quote(name)));
    auto variable = word();
    expect(",");
    return scoped(Kind::bind, std::move(variable), expression());
  }

  Expression presence_test() {
    auto field = expression();
    if (field.function != find_function("[]", 2)) refuse("has() needs a field");
    expect(")");
    return call("has[]", std::move(field.operands));
  }

  [[nodiscard]] Expression int_literal(std::string_view digits) const {
    const bool hexadecimal = digits.starts_with("0x");
    const auto* end = digits.data() + digits.size();
    std::int64_t number = 0;
    const auto read =
        std::from_chars(digits.data() + (hexadecimal ? 2 : 0), end, number, hexadecimal ? 16 : 10);
    if (read.ec != std::errc() || read.ptr != end || rest_.starts_with('.'))
      refuse("a number that is not an int");
    return {.literal = {number}};
  }

  [[nodiscard]] bool at_quote() const { return rest_.starts_with('"') || rest_.starts_with('\''); }

  std::string opening_quote() {
    std::string delimiter(3, rest_[0]);
    if (!rest_.starts_with(delimiter)) delimiter.resize(1);
    rest_.remove_prefix(delimiter.size());
    return delimiter;
  }

  Expression string_literal(bool raw) {
    const auto delimiter = opening_quote();
    std::string text;
    while (!rest_.starts_with(delimiter)) {
      const char c = string_character();
      text += c == '\\' && !raw ? unescaped(string_character()) : c;
    }
    rest_.remove_prefix(delimiter.size());
    return {.literal = {std::move(text)}};
  }

  char string_character() {
    if (rest_.empty()) refuse("an open string");
    const char c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  [[nodiscard]] char unescaped(char c) const {
    const auto place = std::string_view("abfnrtv\\?\"'`").find(c);
    if (place == std::string_view::npos) refuse("an unknown escape");
    return std::string_view("\a\b\f\n\r\t\v\\?\"'`")[place];
  }

  std::string_view rest_;
  std::vector<std::string> variables_{"device"};
  std::size_t depth_ = 0;
  std::size_t unknowns_left_;
};

Expression parse_with(std::string_view text, std::size_t unknowns) {
  if (text.size() > max_expression_length)
    throw Error("it is longer than {} bytes", max_expression_length);
  if (!core::is_utf8(text)) throw Error("it is not UTF-8");
  return Parser(text, unknowns).whole();
}

}  // namespace

Expression parse_expression(std::string_view text) { return parse_with(text, 0); }

Expression parse_outline(std::string_view text) {
  try {
    return parse_with(text, max_unknowns);
  } catch (const Error&) {
    return {.kind = Kind::unknown};
  }
}

}  // namespace polydra::controller::cel
