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

}  // namespace polydra::core
