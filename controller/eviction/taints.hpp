// The taints of devices, which come from ResourceSlices and DeviceTaintRules.
#pragma once

#include "controller/cel/selector.hpp"
#include "controller/objects/dra.hpp"
#include "controller/runtime/cache.hpp"

namespace polydra::controller::eviction {

/// Every other effect, known or not, leaves running pods alone.
inline constexpr std::string_view no_execute = "NoExecute";

/// A DeviceTaintRule that has a selector. One without taints nothing.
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

  /// Whether it allows these names. Its class and its selectors must then match too.
  [[nodiscard]] bool names(const std::string& its_driver, const std::string& its_device) const;
  /// Why it can be evaluated for no device; empty if it can. `class_selectors` are those of the
  /// class that it names, or null if there is no such class.
  [[nodiscard]] std::string problem(const std::vector<cel::Selector>* class_selectors) const;

  static Watched watched() { return {resources::taint_rules}; }
  /// Only a rule that can evict: its effect is NoExecute.
  static std::optional<TaintRule> parse(const Json& object);
  static std::optional<TaintRule> parse_any_effect(const Json& object);
  bool operator==(const TaintRule&) const = default;
};

/// What a rule takes from a DeviceClass.
struct ClassSelectors {
  std::vector<cel::Selector> selectors;

  static Watched watched() { return {resources::device_classes}; }
  static std::optional<ClassSelectors> parse(const Json& object);
  bool operator==(const ClassSelectors&) const = default;
};

/// "driver/pool/device"
std::string id_of(const AllocatedDevice& device);

struct SourcedTaint {
  DeviceTaint taint;
  /// Null if the driver published it.
  std::shared_ptr<const TaintRule> rule{};
};

/// The NoExecute taints of devices, from slices and rules.
class Taints {
 public:
  Taints() = default;
  Taints(const Objects<DeviceSlice>& slices, const Objects<TaintRule>& rules,
         Objects<ClassSelectors> classes);

  void apply(const Change<DeviceSlice>& change);
  void set_rules(const Objects<TaintRule>& rules, Objects<ClassSelectors> classes);

  /// Leaves out a rule that cannot be evaluated for the device, and notes that for take_failures.
  std::vector<SourcedTaint> on(const AllocatedDevice& device);

  // Both are by the rule's name, in words for its author.

  /// Why a rule can be evaluated for no device at all.
  [[nodiscard]] const TextMap& rule_errors() const { return rule_errors_; }
  /// The first failure of each rule for a device, since the last call.
  TextMap take_failures() { return std::exchange(failures_, {}); }

  /// The spec.nodeName that all slices of the device's pool have, if they agree.
  [[nodiscard]] std::optional<std::string> node_of(const AllocatedDevice& device) const;

 private:
  /// Only the slices of its highest generation.
  [[nodiscard]] std::vector<const DeviceSlice*> pool_of(const AllocatedDevice& device) const;
  [[nodiscard]] const PublishedDevice* published(const AllocatedDevice& device) const;
  bool selects(const TaintRule& rule, const AllocatedDevice& device,
               const PublishedDevice* details);

  /// By driver and pool.
  std::map<std::pair<std::string, std::string>, Objects<DeviceSlice>> pools_;
  Objects<ClassSelectors> classes_;
  /// By the pool that they name, if any, since there may be a rule for each node.
  std::multimap<std::string, std::shared_ptr<const TaintRule>> rules_;
  TextMap rule_errors_;
  TextMap failures_;
};

}  // namespace polydra::controller::eviction
