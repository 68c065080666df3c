#pragma once

#include "controller/cel/selector.hpp"

namespace polydra::controller::eviction {

/// Every other effect, known or not, leaves running pods alone.
inline constexpr std::string_view no_execute = "NoExecute";

/// A DeviceTaintRule that can evict: its effect is NoExecute, and it has a selector.
struct TaintRule {
  /// Only the fields that identify the rule.
  Meta meta;
  DeviceTaint taint;
  // Each matches any device when it is empty.
  std::string driver{};
  std::string pool{};
  std::string device{};
  // Only Kubernetes 1.33 and 1.34 have these two.
  std::string class_name{};
  std::vector<cel::Selector> selectors{};
  /// A field of the selector that we do not know. To ignore it would select too much.
  std::string unknown_field{};

  static Watched watched() { return {resources::taint_rules}; }
  static std::optional<TaintRule> parse(const Json& object);
  bool operator==(const TaintRule&) const = default;
};

/// What a rule takes from a DeviceClass.
struct ClassSelectors {
  std::vector<cel::Selector> selectors;

  static Watched watched() { return {resources::device_classes}; }
  static std::optional<ClassSelectors> parse(const Json& object);
  bool operator==(const ClassSelectors&) const = default;
};

}  // namespace polydra::controller::eviction
