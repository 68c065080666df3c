// Connections that go silent without being closed, as when a load balancer fails over.
#include <latch>

#include "core/kube/watch.hpp"
#include "unit/catch.hpp"
#include "unit/loopback_server.hpp"

namespace polydra::core {
namespace {

TEST_CASE("the first timeout discards every idle connection") {
  constexpr int pooled = 4;
  std::latch all_open(pooled);
  LoopbackServer server([&](const std::string& request) {
    if (request.starts_with("GET /together")) all_open.arrive_and_wait();
    return Response{200, "{}"};
  });
  ApiClient api(server.access(), {});
  {
    std::array<std::jthread, pooled> threads;
    for (auto& thread : threads)
      thread = std::jthread([&] { api.send({"GET", "/together"}, {after(30s)}); });
  }
  REQUIRE(server.connections() == pooled);
  server.fail_over();
  CHECK_THROWS_AS(api.send({"GET", "/"}, {after(50ms)}), TimedOut);
  CHECK(api.send({"GET", "/"}, {after(10s)}) == "{}");
  CHECK(server.connections() == pooled + 1);
}

/// Its first watches get no answer, and each later one gets an event.
struct SilentWatch {
  int silent_watches = 1;
  std::atomic<int> lists = 0;
  std::atomic<int> watches = 0;
  std::atomic<int> events = 0;
  std::atomic<int> failures = 0;
  LoopbackServer server{[this](const std::string& request) -> std::optional<Response> {
    if (request.starts_with("GET /silent")) return std::nullopt;
    if (request.find("watch=true") == std::string::npos) {
      ++lists;
      return Response{200, R"({"metadata":{"resourceVersion":"1"},"items":[]})"};
    }
    if (++watches <= silent_watches) return std::nullopt;
    return Response{200, R"({"type":"ADDED","object":{"metadata":{"resourceVersion":"2"}}})"};
  }};
  ApiClient api{server.access(), {}};

  std::jthread start(Duration silence_limit) {
    const WatchSpec spec{.path = [](const CallContext&) { return "/things?"; },
                         .on_event = [this](const WatchEvent&) { ++events; },
                         .on_gap = [] {},
                         .on_failure = [this] { ++failures; },
                         .silence_limit = silence_limit};
    return std::jthread(
        [this, spec](const std::stop_token& stop) { watch_forever(api, spec, stop); });
  }
};

TEST_CASE("a silent watch fails at the limit, and resumes without a list") {
  SilentWatch watch;
  const auto thread = watch.start(500ms);
  REQUIRE(eventually([&] { return watch.events > 0; }));
  CHECK(watch.failures > 0);
  CHECK(watch.lists == 1);
}

TEST_CASE("another request's timeout renews a watch at once") {
  SilentWatch watch;
  const auto thread = watch.start(1h);
  REQUIRE(eventually([&] { return watch.watches == 1; }));
  CHECK_THROWS_AS(watch.api.send({"GET", "/silent"}, {after(50ms)}), TimedOut);
  REQUIRE(eventually([&] { return watch.events > 0; }));
  CHECK(watch.failures == 0);
  CHECK(watch.lists == 1);
}

TEST_CASE("a watch that is still silent at the next timeout has failed") {
  SilentWatch watch{.silent_watches = 2};
  const auto thread = watch.start(1h);
  for (const int watches : {1, 2}) {
    REQUIRE(eventually([&] { return watch.watches == watches; }));
    CHECK(watch.failures == 0);
    CHECK_THROWS_AS(watch.api.send({"GET", "/silent"}, {after(50ms)}), TimedOut);
  }
  CHECK(eventually([&] { return watch.failures == 1; }));
}

}  // namespace
}  // namespace polydra::core
