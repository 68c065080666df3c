#pragma once

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"

namespace polydra::controller {

/// On a config's DaemonSet, agents and Jobs; its value is the config's name.
inline constexpr const char* config_label = "polydra.dev/config";
inline constexpr const char* component_label = "app.kubernetes.io/component";
inline constexpr const char* managed_by_label = "app.kubernetes.io/managed-by";

/// A spec that the schema lets through, but that cannot work.
class InvalidSpec : public Error {
 public:
  using Error::Error;
};

/// As it is stored. Each job parses its own part of the spec, so that one bad part stops no other.
struct AcceleratorConfig {
  Meta meta;
  Json spec;
  Json status;

  [[nodiscard]] Owner as_owner(bool controller) const {
    return {"polydra.dev/v1alpha1", "AcceleratorConfig", meta.name, meta.uid, controller};
  }
  [[nodiscard]] bool runs_agent() const { return bool_of(spec, "runAgent", true); }
  /// Objects are merged key by key; anything else in the spec replaces the default.
  [[nodiscard]] Json spec_over(Json defaults) const {
    defaults.merge_patch(spec);
    return defaults;
  }

  static Watched watched() { return {resources::accelerator_configs}; }
  static std::optional<AcceleratorConfig> parse(const Json& object) {
    return AcceleratorConfig{parse_meta(object), members_of(object, "spec"),
                             member(object, "status")};
  }
  bool operator==(const AcceleratorConfig&) const = default;
};

}  // namespace polydra::controller
