// What is known of the backends in Polydra's own image.
#pragma once

#include <array>

#include "controller/objects/meta.hpp"

namespace polydra::controller {

struct ClassSpec {
  std::string name;
  std::string driver;
  /// CEL, beyond the driver's name.
  std::string selector{};
  std::string extended_resource{};

  /// A hash of the definition. A stored class cannot be compared, since a server may drop a field.
  [[nodiscard]] std::string digest() const {
    return fmt::format("{:016x}",
                       core::stable_hash(to_text({driver, selector, extended_resource})));
  }
  bool operator==(const ClassSpec&) const = default;
};

inline constexpr const char* class_digest_annotation = "polydra.dev/definition";

/// The usual DeviceClasses of each backend. The first has the driver's name.
const std::map<std::string, std::vector<ClassSpec>>& built_in_classes();

/// The class of Polydra's own that has this name, or this extended resource. Null if none has.
const ClassSpec* built_in_class(const std::string& name);
const ClassSpec* built_in_class_for(const std::string& resource);

/// The built-in driver whose devices a device plugin offers under this resource. Empty if none.
std::string built_in_driver_of(const std::string& resource);

/// The built-in backends that are off until they are enabled, and that need a privileged container.
inline constexpr std::array gpu_backends{"nvidia", "amd"};

/// Whether the spec uses the name of one of gpu_backends for a backend of its own, as it could
/// before they were built in. Such a backend is on by default, and gets no privileges and no
/// classes.
bool brings_own_backend(const Json& spec, const std::string& backend);

/// A built-in backend's classes, under the driver_name that the spec gives it. Others have none.
std::vector<ClassSpec> classes_of_backend(const Json& spec, const std::string& backend);

/// From an item of deviceClasses.extra.
ClassSpec parse_class(const Json& json);

/// The spec's backends, with each built-in one present and its `enabled` decided.
Json complete_backends(const Json& spec);

}  // namespace polydra::controller
