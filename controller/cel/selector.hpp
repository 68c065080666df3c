#pragma once

#include "controller/objects/dra.hpp"

namespace polydra::controller::cel {

struct Expression;

struct Outcome {
  bool matches = false;
  /// Why the evaluation failed; empty if it did not.
  std::string failure{};
  /// If it failed for lack of an attribute or a capacity, the name of that without its domain.
  std::string missing_key{};
};

/// An attribute or a capacity of a device.
struct FieldName {
  bool is_capacity = false;
  std::string domain{};
  std::string name{};
  bool operator==(const FieldName&) const = default;
};

/// A device selector in CEL. It answers as Kubernetes would, or else throws.
class Selector {
 public:
  explicit Selector(std::string text);

  /// Why it can be evaluated for no device; empty if it can.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] bool matches(const std::string& driver, const PublishedDevice& device) const;
  /// Like `matches`, but it returns a failure.
  [[nodiscard]] Outcome outcome(const std::string& driver, const PublishedDevice& device) const;

  [[nodiscard]] const std::string& text() const { return text_; }
  /// All the fields that an evaluation can read. Nothing if only an evaluation would tell.
  [[nodiscard]] std::optional<std::vector<FieldName>> fields() const;

  bool operator==(const Selector& other) const { return text_ == other.text_; }

 private:
  [[nodiscard]] std::string described(const Error& error) const;

  std::string text_;
  std::shared_ptr<const Expression> expression_;
  std::string problem_;
};

/// From the `selectors` of a class's spec, a request or a rule. One that is not CEL becomes an
/// empty expression, which cannot be evaluated.
std::vector<Selector> selectors_in(const Json& holder);

}  // namespace polydra::controller::cel
