#pragma once

#include "controller/objects/dra.hpp"

namespace polydra::controller::cel {

struct Expression;

/// A device selector in CEL. It answers as Kubernetes would, or else throws.
class Selector {
 public:
  explicit Selector(std::string text);

  /// Why it can be evaluated for no device; empty if it can.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] bool matches(const std::string& driver, const PublishedDevice& device) const;

  bool operator==(const Selector& other) const { return text_ == other.text_; }

 private:
  [[nodiscard]] std::string described(const Error& error) const;

  std::string text_;
  std::shared_ptr<const Expression> expression_;
  std::string problem_;
};

}  // namespace polydra::controller::cel
