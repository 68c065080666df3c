// Events and conditions, through which Kubernetes objects tell people what happened.
#pragma once

#include <ctime>

#include "core/base/clock.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace polydra::core {

/// A core/v1 Event without a name. `about` is an ObjectReference. Events about a cluster-scoped
/// object go into the namespace default, as the API requires.
inline Json new_event(const Json& about, bool warning, const std::string& reason,
                      const std::string& message, std::time_t time, std::string_view component) {
  const auto home = text_of(about, "namespace");
  return {{"apiVersion", "v1"},
          {"kind", "Event"},
          {"metadata", {{"namespace", home.empty() ? "default" : home}}},
          {"involvedObject", about},
          {"type", warning ? "Warning" : "Normal"},
          {"reason", reason},
          {"message", printable(message)},
          {"source", {{"component", component}}},
          {"firstTimestamp", format_timestamp(time)},
          {"lastTimestamp", format_timestamp(time)},
          {"count", 1}};
}

/// Adds lastTransitionTime, which is that of the same condition in `earlier` if it has not changed.
inline Json dated_condition(Json condition, const Json& earlier, std::time_t now) {
  condition["lastTransitionTime"] = format_timestamp(now);
  for (const auto& old : items_of(earlier, "conditions")) {
    if (member(old, "type") == condition["type"] && member(old, "status") == condition["status"])
      condition["lastTransitionTime"] = member(old, "lastTransitionTime");
  }
  return condition;
}

}  // namespace polydra::core
