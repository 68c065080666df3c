#pragma once

#include "controller/cel/value.hpp"
#include "core/base/text.hpp"

namespace polydra::controller::cel {

struct Expression {
  enum class Kind {
    literal,
    variable,
    list,
    call,
    conjunction,
    disjunction,
    conditional,
    /// Only parse_outline gives this kind.
    unknown,
    // Each of these has a subject, and then a body that sees one more variable.
    bind,
    all,
    exists,
    exists_one,
    filter,
    map,
  };

  Kind kind = Kind::literal;
  std::vector<Expression> operands{};
  Value literal{};
  /// Variables are numbered from the outermost, which is `device`.
  std::size_t variable = 0;
  Function function = nullptr;
  std::size_t height = 1;
};

/// An evaluation has asked a map for an entry that it lacks.
class NoSuchKey : public Error {
 public:
  explicit NoSuchKey(const std::string& key)
      : Error("no such key: {}", core::quote(key)), key_(key) {}

  [[nodiscard]] const std::string& key() const { return key_; }

 private:
  std::string key_;
};

/// Throws, naming the place, at whatever is not in the part of CEL that we know.
Expression parse_expression(std::string_view text);

/// Like parse_expression, but each operand of && and || that would be refused gets the kind
/// `unknown`. The result cannot be evaluated for a device.
Expression parse_outline(std::string_view text);

}  // namespace polydra::controller::cel
