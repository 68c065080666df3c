#include "core/kube/watch.hpp"

#include "core/util/backoff.hpp"
#include "core/util/json.hpp"
#include "core/util/log.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

WatchEvent parse_event(std::string_view line) {
  using Type = WatchEvent::Type;
  auto event = parse_pruned_json(line, "a watch event");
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
  WatchDecoder decoder;
  const auto on_data = [&](std::string_view chunk) {
    for (const auto& event : decoder.feed(chunk)) {
      version = event.resource_version;
      if (event.type == WatchEvent::Type::expired) return false;
      if (event.type != WatchEvent::Type::bookmark) spec.on_event(event);
    }
    return true;
  };
  api.send(
      {"GET",
       fmt::format("{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                   path, whole_seconds(lifetime), url_encoded(version)),
       "", on_data},
      {after(lifetime + 30s), stop});
}

// Only the clean end of a watch shows that the server still had every event, so this one is short.
void catch_up(ApiClient& api, const WatchSpec& spec, const std::string& path, std::string& version,
              const std::stop_token& stop) {
  follow(api, spec, path, version, 1s, stop);
  if (!version.empty()) (spec.on_resume ? spec.on_resume : spec.on_gap)();
}

// As in client-go. Neither failure casts doubt on the last version, and a list would add to the
// load of a server that is starting or overloaded.
bool allows_resuming(const std::exception& error) {
  const auto* refusal = dynamic_cast<const ApiError*>(&error);
  return refusal != nullptr ? refusal->status() == 429
                            : dynamic_cast<const ConnectionError*>(&error) != nullptr;
}

}  // namespace

std::vector<WatchEvent> WatchDecoder::feed(std::string_view chunk) {
  std::vector<WatchEvent> events;
  for (auto end = chunk.find('\n'); end != std::string_view::npos; end = chunk.find('\n')) {
    const auto line = std::exchange(unfinished_, {}).append(chunk.substr(0, end));
    if (!trimmed(line).empty()) events.push_back(parse_event(line));
    chunk.remove_prefix(end + 1);
  }
  if (unfinished_.append(chunk).size() > max_response_size) {
    throw Error("a watch event is over the limit of {} MiB", max_response_size / mib);
  }
  return events;
}

void watch_forever(ApiClient& api, const WatchSpec& spec, const std::stop_token& stop) {
  constexpr auto steady_after = 10s;
  // After a longer outage etcd may have been restored from a backup, and a watch from a version in
  // its future would stay silent.
  constexpr auto longest_resumed_outage = 2min;
  Backoff backoff(200ms, 10s);
  log::Complaints complaints;
  std::string version;
  std::optional<TimePoint> failing_since;
  while (!stop.stop_requested()) {
    const auto started = Clock::now();
    try {
      const auto path = spec.path({after(60s), stop});
      if (failing_since && Clock::now() - *failing_since > longest_resumed_outage) version.clear();
      if (failing_since && !version.empty()) catch_up(api, spec, path, version, stop);
      if (version.empty()) {
        version = api.list(path, {after(spec.list_time), stop}, spec.on_page);
        spec.on_gap();
      }
      failing_since.reset();
      follow(api, spec, path, version, jittered(450s), stop);
      complaints.clear();
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) complaints.now(fmt::format("cannot watch: {}", error.what()));
      if (!allows_resuming(error)) version.clear();
      failing_since = failing_since.value_or(Clock::now());
      spec.on_failure();
      // A server's end breaks the watches of all its nodes in the same instant.
      if (Clock::now() - started > steady_after) pause_for(random_up_to(3s), stop);
    }
    // Also after a clean end, or a server that hangs up at once would be hammered.
    if (Clock::now() - started > steady_after) backoff.reset();
    pause_for(backoff.next(), stop);
  }
}

}  // namespace polydra::core
