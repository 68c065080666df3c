// The names of core/base that all of the controller uses, and more readers of JSON and time.
#pragma once

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/config/options.hpp"

namespace polydra::controller {

using namespace std::chrono_literals;
namespace log = core::log;

using core::after;
using core::Clock;
using core::Duration;
using core::Error;
using core::items_of;
using core::join;
using core::Json;
using core::member;
using core::members_of;
using core::never;
using core::quote;
using core::text_of;
using core::TextMap;
using core::texts_of;
using core::TimePoint;
using core::to_text;

/// The strings in an object member.
TextMap text_map_of(const Json& object, std::string_view key);

/// Nothing unless the member is a whole number.
std::optional<std::int64_t> int_of(const Json& object, std::string_view key);

bool bool_of(const Json& object, std::string_view key, bool fallback = false);

/// Nothing unless the member is a time in RFC 3339.
std::optional<std::time_t> time_of(const Json& object, std::string_view key);

/// By the wall clock, which is the one that times in the API are on.
std::time_t wall_time();

/// When the steady clock will show that time of the wall clock, or a day from now if that is
/// sooner.
TimePoint steady_time(std::time_t time);

}  // namespace polydra::controller
