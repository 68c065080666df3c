#pragma once

#include "controller/objects/basics.hpp"

namespace polydra::controller {

struct Owner {
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;
  bool controller = false;
  bool operator==(const Owner&) const = default;
};

/// Never counts as a difference, so that a write to a field that no one reads wakes no one.
struct ResourceVersion {
  std::string text{};
  bool operator==(const ResourceVersion& /*other*/) const { return true; }
};

struct ObjectName {
  /// Empty for a cluster-scoped object.
  std::string namespace_name{};
  std::string name{};

  /// "namespace/name", or the name alone.
  [[nodiscard]] std::string key() const {
    return namespace_name.empty() ? name : namespace_name + "/" + name;
  }
  bool operator==(const ObjectName&) const = default;
};

struct Meta : ObjectName {
  std::string uid{};
  ResourceVersion version{};
  std::int64_t generation = 0;
  std::time_t created = 0;
  bool deleting = false;
  TextMap labels{};
  /// Without kubectl's copy of the whole object.
  TextMap annotations{};
  std::vector<Owner> owners{};

  /// Empty if there is none.
  [[nodiscard]] std::string label(const std::string& key) const;
  [[nodiscard]] std::string annotation(const std::string& key) const;
  /// Null if there is none.
  [[nodiscard]] const Owner* controller() const;
  [[nodiscard]] bool is_owned_by(const std::string& owner_uid) const;
  bool operator==(const Meta&) const = default;
};

/// From a whole object.
Meta parse_meta(const Json& object);

Json owner_json(const Owner& owner);

/// From the object's status.conditions; null if there is none of that type.
const Json& condition_of(const Json& object, std::string_view type);

bool is_condition_true(const Json& object, std::string_view type);

}  // namespace polydra::controller
