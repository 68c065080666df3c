#pragma once

#include <map>
#include <memory>
#include <variant>

#include "core/base/error.hpp"
#include "core/base/quantity.hpp"
#include "core/base/semver.hpp"

namespace polydra::controller::cel {

using core::Error;
using core::Quantity;
using core::Semver;

struct Value;

struct List {
  std::shared_ptr<const std::vector<Value>> items;
};

struct Map {
  std::shared_ptr<const std::map<std::string, Value>> entries;
  /// A device's attributes and capacity give an empty map for a domain that it does not use.
  bool of_domains = false;
};

struct Optional {
  /// Null for none.
  std::shared_ptr<const Value> content{};
};

struct Value {
  std::variant<bool, std::int64_t, std::string, Quantity, Semver, List, Map, Optional> held;

  template <class Type>
  [[nodiscard]] const Type* get_if() const {
    return std::get_if<Type>(&held);
  }
  template <class Type>
  [[nodiscard]] const Type& as() const {
    if (const auto* value = get_if<Type>()) return *value;
    throw Error("expected {}, not {}", Value{Type{}}.type_name(), type_name());
  }
  /// Such as "an int", for error messages.
  [[nodiscard]] std::string_view type_name() const;
};

Value list_of(std::vector<Value> items);
Value map_of(std::map<std::string, Value> entries, bool of_domains = false);

/// The one error that && and || do not get past.
class OverBudget : public Error {
 public:
  OverBudget() : Error("it takes too many steps") {}
};

/// Bounds the time and memory of one evaluation.
class Budget {
 public:
  Budget() = default;
  explicit Budget(std::size_t steps) : left_(steps) {}

  void spend(std::size_t steps) {
    if (steps > left_) throw OverBudget();
    left_ -= steps;
  }
  /// What it takes to copy or scan the value.
  void spend_on(const Value& value);

 private:
  std::size_t left_ = 100'000;
};

bool are_equal(const Value& left, const Value& right, Budget& budget);

/// A map's entry or a list's item, if there is one.
Optional look_up(const Value& container, const Value& key);

/// A method's receiver is its first argument.
using Arguments = std::vector<Value>;
using Function = Value (*)(const Arguments&, Budget&);

/// A method's name starts with a dot. Null if there is none for that many arguments.
Function find_function(const std::string& name, std::size_t arguments);

}  // namespace polydra::controller::cel
