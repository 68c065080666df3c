#include "core/kube/watch.hpp"

#include "core/base/clock.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

Fields event_fields(std::string_view of_object) {
  if (of_object.empty()) return {};
  // The object of an error event is a Status.
  return Fields::parse(
      fmt::format("type object{{code message metadata{{uid resourceVersion}} {}}}", of_object));
}

WatchEvent parse_event(Json event) {
  using Type = WatchEvent::Type;
  const auto type = text_of(event, "type");
  const auto& object = member(event, "object");
  if (type == "ERROR" && member(object, "code") == 410) return {Type::expired};
  if (type == "ERROR" || type.empty()) {
    throw Error("the API server ended a watch: {}", printable(text_of(object, "message")));
  }
  const auto& metadata = member(object, "metadata");
  return {type == "DELETED"    ? Type::deleted
          : type == "BOOKMARK" ? Type::bookmark
                               : Type::changed,
          text_of(metadata, "uid"), text_of(metadata, "resourceVersion"),
          std::make_shared<const Json>(std::move(event["object"]))};
}

/// Returns when the server ends the watch. Clears `version` if it has expired.
void follow(ApiClient& api, const WatchSpec& spec, const std::string& path, std::string& version,
            Duration lifetime, const std::stop_token& stop) {
  WatchDecoder decoder(spec.reader.selection);
  const auto on_data = [&](std::string_view chunk) {
    for (const auto& event : decoder.feed(chunk)) {
      version = event.resource_version;
      if (event.type == WatchEvent::Type::expired) return false;
      if (event.type != WatchEvent::Type::bookmark) spec.on_event(event);
    }
    return true;
  };
  const auto query =
      fmt::format("&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                  std::max<std::int64_t>(whole_seconds(lifetime), 1), url_encoded(version));
  api.send({.method = "GET",
            .path = path + query,
            .on_data = on_data,
            .silence_limit = spec.silence_limit,
            .is_watch = true},
           {after(lifetime + 30s), stop});
}

// Bookmarks come only once a minute, and not from every server, so the end of a watch is the one
// sign of life to count on. The next watch goes on from there, over the same connection.
Duration lifetime_within(Duration silence_limit) {
  return silence_limit * 8 / 11 + random_up_to(silence_limit * 2 / 11);
}

// Only the clean end of a watch shows that the server still had every event, so this one is short.
void catch_up(ApiClient& api, const WatchSpec& spec, const std::string& path, std::string& version,
              const std::stop_token& stop) {
  follow(api, spec, path, version, 1s, stop);
  if (!version.empty()) (spec.on_resume ? spec.on_resume : spec.on_gap)();
}

void resume_or_list(ApiClient& api, const WatchSpec& spec, const std::string& path,
                    std::string& version, bool after_failure, const std::stop_token& stop) {
  if (after_failure && !version.empty()) catch_up(api, spec, path, version, stop);
  if (!version.empty()) return;
  version = api.list(path, {after(spec.list_time), stop}, spec.reader);
  spec.on_gap();
}

// This follows client-go. Neither failure makes the last version stale, and a list would add to the
// load of a server that is starting or overloaded.
bool allows_resuming(const std::exception& error) {
  const auto* refusal = dynamic_cast<const ApiError*>(&error);
  return refusal != nullptr ? refusal->status() == 429
                            : dynamic_cast<const ConnectionError*>(&error) != nullptr;
}

}  // namespace

WatchDecoder::WatchDecoder(const Selection& selection)
    : filter_(event_fields(selection.fields), "a watch event", selection.field_limit) {}

std::vector<WatchEvent> WatchDecoder::feed(std::string_view chunk) {
  std::vector<WatchEvent> events;
  for (auto& event : filter_.feed(chunk)) events.push_back(parse_event(std::move(event)));
  return events;
}

void watch_forever(ApiClient& api, const WatchSpec& spec, const std::stop_token& stop) {
  constexpr auto steady_after = 10s;
  // After a longer outage etcd may have been restored from a backup, and a watch from a version in
  // its future would stay silent.
  constexpr auto longest_resumed_outage = 2min;
  Backoff backoff(200ms, 10s);
  log::WarningDeduper warnings;
  std::string version;
  std::optional<TimePoint> failing_since;
  bool interrupted = false;
  while (!stop.stop_requested()) {
    const auto started = Clock::now();
    try {
      const auto path = spec.path({after(60s), stop});
      if (failing_since && Clock::now() - *failing_since > longest_resumed_outage) version.clear();
      // Other requests' timeouts could otherwise renew a silent watch for ever.
      if (interrupted && !failing_since && !version.empty())
        follow(api, spec, path, version, 1s, stop);
      resume_or_list(api, spec, path, version, failing_since.has_value(), stop);
      failing_since.reset();
      interrupted = false;
      follow(api, spec, path, version, lifetime_within(spec.silence_limit), stop);
      warnings.clear();
      if (Clock::now() - started > steady_after) {
        backoff.reset();
        continue;
      }
    } catch (const std::exception& error) {
      // The server may only be slow, so one interruption is an early renewal and no failure.
      if (dynamic_cast<const WatchInterrupted*>(&error) != nullptr &&
          !std::exchange(interrupted, true)) {
        continue;
      }
      if (!stop.stop_requested()) warnings.update(fmt::format("cannot watch: {}", error.what()));
      if (!allows_resuming(error)) version.clear();
      failing_since = failing_since.value_or(Clock::now());
      spec.on_failure();
      if (Clock::now() - started > steady_after) {
        backoff.reset();
        // A server's end breaks the watches of all its nodes in the same instant.
        pause_for(random_up_to(3s), stop);
      }
    }
    // Also after a clean end that came early, or a server that hangs up at once would be hammered.
    pause_for(backoff.next(), stop);
  }
}

}  // namespace polydra::core
