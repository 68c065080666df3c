#include "core/base/worker.hpp"

#include <atomic>
#include <latch>
#include <semaphore>

#include "core/base/error.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

TEST_CASE("a step that blocks delays no other worker, and wakes meanwhile cause one more step") {
  std::counting_semaphore<> began(0);
  std::latch released(1);
  std::atomic<int> steps = 0;
  Worker blocking;
  blocking.start("blocking", [&](const auto&) {
    ++steps;
    began.release();
    released.wait();
    return never;
  });
  began.acquire();
  for (int i = 0; i < 3; ++i) blocking.wake();

  std::latch other_ran(1);
  Worker other;
  other.start("other", [&](const auto&) {
    other_ran.count_down();
    return never;
  });
  other_ran.wait();
  CHECK(steps == 1);

  released.count_down();
  began.acquire();
  blocking.stop();
  CHECK(steps == 2);
}

TEST_CASE("a step runs again when it is due, and after it has thrown") {
  log::set_level(log::Level::error);
  std::latch third_step(1);
  int steps = 0;
  Worker worker;
  worker.start("retrying", [&](const auto&) {
    if (++steps == 1) return after(1ms);
    if (steps == 2) throw Error("a passing failure");
    third_step.count_down();
    return never;
  });
  third_step.wait();
  worker.stop();
  CHECK(steps == 3);
}

TEST_CASE("stopping a worker interrupts its step and waits for it") {
  std::latch began(1);
  bool was_interrupted = false;
  Worker worker;
  worker.start("waiting", [&](const std::stop_token& stop) {
    began.count_down();
    was_interrupted = !pause_for(1h, stop);
    return Clock::now();
  });
  began.wait();
  worker.stop();
  CHECK(was_interrupted);
}

}  // namespace
}  // namespace polydra::core
