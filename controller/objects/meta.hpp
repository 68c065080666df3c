// What every object has, and the names of core that all of the controller uses.
#pragma once

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/config/settings.hpp"

namespace polydra::controller {

using namespace std::chrono_literals;
namespace log = core::log;

using core::after;
using core::bool_of;
using core::bool_setting;
using core::Clock;
using core::Duration;
using core::Error;
using core::int_of;
using core::items_of;
using core::join;
using core::Json;
using core::member;
using core::members_of;
using core::never;
using core::quote;
using core::Settings;
using core::text_map_of;
using core::text_of;
using core::TextMap;
using core::texts_of;
using core::TimePoint;
using core::to_text;
using core::value_of;

/// Nothing unless the member is a time in RFC 3339.
std::optional<std::time_t> time_of(const Json& object, std::string_view key);

/// By the wall clock, which is the one that times in the API are on.
std::time_t wall_time();

/// When the steady clock will show that time of the wall clock, or a day from now if that is
/// sooner.
TimePoint steady_time(std::time_t time);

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
  [[nodiscard]] std::string label(const std::string& key) const { return value_of(labels, key); }
  [[nodiscard]] std::string annotation(const std::string& key) const {
    return value_of(annotations, key);
  }
  /// Null if there is none.
  [[nodiscard]] const Owner* controller() const;
  [[nodiscard]] bool is_owned_by(const std::string& owner_uid) const;
  bool operator==(const Meta&) const = default;
};

/// From a whole object.
Meta parse_meta(const Json& object);

bool is_label_key(std::string_view key);
bool is_label_value(std::string_view value);

Json owner_json(const Owner& owner);

/// From the object's status.conditions; null if there is none of that type.
const Json& condition_of(const Json& object, std::string_view type);

bool is_condition_true(const Json& object, std::string_view type);

}  // namespace polydra::controller
