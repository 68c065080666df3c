#include "core/http/token_guard.hpp"

#include <latch>
#include <thread>

#include "unit/catch.hpp"

namespace polydra::core {
namespace {

/// Tokens that start with "good" are allowed.
struct GuardedPort {
  int status_of(const std::string& token, const std::string& address = "10.0.0.1") {
    const auto refusal = guard.check({.authorization = "Bearer " + token, .address = address}, now);
    return refusal ? refusal->status : 200;
  }

  /// Wrong tokens from as many addresses, until they are no longer reviewed.
  void use_up_reviews() {
    do {
      ++serial;
    } while (status_of(fmt::format("wrong-{}", serial), fmt::format("host-{}", serial)) == 401);
  }

  TimePoint now = Clock::now();
  int serial = 0;
  int reviews = 0;
  int forced_status = 0;
  TokenGuard guard{[this](const std::string& token) -> std::optional<Page> {
    ++reviews;
    if (forced_status != 0) return Page{.status = forced_status};
    if (token.starts_with("good")) return std::nullopt;
    return Page{.status = 401};
  }};
};

TEST_CASE_METHOD(GuardedPort, "a request without a bearer token costs no review") {
  for (const char* header : {"", "Bearer", "Bearer  ", "Basic good", "good"})
    CHECK(guard.check({.authorization = header}, now).value_or(Page()).status == 401);
  CHECK(reviews == 0);
  CHECK(!guard.check({.authorization = "bEARER  good"}, now));
}

TEST_CASE_METHOD(GuardedPort, "a revoked token is refused within a minute") {
  CHECK(status_of("good") == 200);
  forced_status = 403;
  now += 59s;
  CHECK(status_of("good") == 200);
  CHECK(reviews == 1);
  now += 1s;
  CHECK(status_of("good") == 403);
  forced_status = 0;
  CHECK(status_of("good") == 403);
  now += 10s;
  CHECK(status_of("good") == 200);
  CHECK(reviews == 3);
}

TEST_CASE_METHOD(GuardedPort, "an expired verdict is not used while the API server is away") {
  CHECK(status_of("good") == 200);
  now += 60s;
  forced_status = 503;
  CHECK(status_of("good") == 503);
  CHECK(status_of("good") == 503);
  CHECK(reviews == 2);
  forced_status = 0;
  now += 2s;
  use_up_reviews();
  CHECK(status_of("good") == 200);
}

TEST_CASE_METHOD(GuardedPort, "one address cannot use up the reviews of others") {
  for (int second = 0; second < 100; ++second, now += 1s) {
    for (int i = 0; i < 20; ++i) CHECK(status_of(fmt::format("wrong-{}-{}", second, i)) > 400);
  }
  CHECK(reviews == 29);
  CHECK(status_of("good", "10.0.0.2") == 200);
}

TEST_CASE_METHOD(GuardedPort, "many addresses get a review a second, and lock out no known token") {
  CHECK(status_of("good") == 200);
  for (int second = 0; second < 1000; ++second) {
    now += 1s;
    use_up_reviews();
  }
  CHECK(reviews == 1030);
  CHECK(status_of("good-but-new") == 429);
  CHECK(status_of("good") == 200);
}

TEST_CASE("slow reviews of unknown tokens leave threads for the known ones") {
  std::latch begun(guard_threads / 2);
  std::latch released(1);
  TokenGuard guard([&](const std::string& token) -> std::optional<Page> {
    if (token == "good") return std::nullopt;
    begun.count_down();
    released.wait();
    return Page{.status = 401};
  });
  const auto now = Clock::now();
  CHECK(!guard.check({.authorization = "Bearer good"}, now));
  std::vector<std::jthread> slow;
  for (std::size_t i = 0; i < guard_threads / 2; ++i)
    slow.emplace_back([&, i] { guard.check({.authorization = fmt::format("Bearer {}", i)}, now); });
  begun.wait();
  CHECK(guard.check({.authorization = "Bearer next"}, now).value_or(Page()).status == 429);
  CHECK(!guard.check({.authorization = "Bearer good"}, now + 1h));
  released.count_down();
}

}  // namespace
}  // namespace polydra::core
