#include "core/devices/cluster/event_recorder.hpp"

#include "unit/catch.hpp"
#include "unit/loopback_server.hpp"

namespace polydra::core {
namespace {

/// Events whose reason is "Picky" get `status`, and all others are accepted.
struct EventSink {
  std::atomic<long> status;
  std::atomic<int> refused = 0;
  std::atomic<int> accepted = 0;
  LoopbackServer server{[this](const std::string& request) {
    const long answer = request.find("Picky") == std::string::npos ? 201 : status.load();
    ++(answer == 201 ? accepted : refused);
    return Response{answer, R"({"message":"the server's own words"})"};
  }};
  ApiClient api{server.access(), {}};
  Cluster cluster{api, "node"};
  EventRecorder recorder{&cluster};

  void record(const char* reason) { recorder.record({.reason = reason, .message = "message"}); }
};

TEST_CASE("an Event that keeps failing holds up no other, and is given up") {
  EventSink sink{500};
  sink.record("Picky");
  for (int i = 0; i < 3; ++i) sink.record("Plain");
  REQUIRE(eventually([&] { return sink.accepted == 3; }));
  CHECK(eventually([&] { return sink.recorder.problem().empty(); }));
  CHECK(sink.refused == 6);
}

TEST_CASE("Events wait out a fault that stops all of them, which is told while it lasts") {
  const long status = GENERATE(403, 429, 503);
  EventSink sink{status};
  CHECK(sink.recorder.problem().empty());
  sink.record("Picky");
  sink.record("Picky");
  std::string problem;
  REQUIRE(eventually([&] { return !(problem = sink.recorder.problem()).empty(); }));
  CHECK_THAT(problem, Catch::Matchers::ContainsSubstring("the server's own words"));
  CHECK((problem.find("RBAC permission") != std::string::npos) == (status == 403));
  sink.status = 201;
  CHECK(eventually([&] { return sink.accepted == 2 && sink.recorder.problem().empty(); }));
}

TEST_CASE("an Event that is invalid is not sent again") {
  EventSink sink{422};
  sink.record("Picky");
  sink.record("Plain");
  REQUIRE(eventually([&] { return sink.accepted == 1; }));
  CHECK(sink.refused == 1);
  CHECK(sink.recorder.problem().empty());
}

}  // namespace
}  // namespace polydra::core
