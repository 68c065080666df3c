#pragma once

#include "core/kube/api_client.hpp"

namespace polydra::core {

struct WatchEvent {
  enum class Type { changed, deleted, bookmark, expired };
  Type type = Type::changed;
  std::string uid{};
  std::string resource_version{};
  std::shared_ptr<const nlohmann::json> object{};
};

/// Cuts a watch's stream into events, wherever its chunks happen to end.
class WatchDecoder {
 public:
  explicit WatchDecoder(const Selection& selection = {});

  /// Throws at an error event other than expiry, and at anything that is not an event.
  std::vector<WatchEvent> feed(std::string_view chunk);

 private:
  JsonFilter filter_;
};

struct WatchSpec {
  /// With its query. Asked for on each attempt, since the served version may change.
  std::function<std::string(const CallContext&)> path;
  std::function<void(const WatchEvent&)> on_event;
  /// Events may have been missed, or the server may be another by now.
  std::function<void()> on_gap;
  /// Takes the list that precedes each on_gap. Its selection applies to the events too.
  ListReader reader{.selection = {"metadata{uid}"}};
  /// No events come from now until the watch resumes or lists again.
  std::function<void()> on_failure = [] {};
  /// After a failure, the watch has gone on where it stopped, and has delivered the events in
  /// between. The server may be another release by now. If this is not set, on_gap is called.
  std::function<void()> on_resume{};
  Duration list_time = 60s;
  /// The server is asked to end each watch sooner, so that one that is silent for so long is dead.
  Duration silence_limit = usual_silence_limit;
};

/// Watches until asked to stop, through timeouts, expiry and outages. Calls on_gap at the start.
void watch_forever(ApiClient& api, const WatchSpec& spec, const std::stop_token& stop);

}  // namespace polydra::core
