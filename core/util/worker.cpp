#include "core/util/worker.hpp"

#include "core/util/backoff.hpp"
#include "core/util/log.hpp"

namespace polydra::core {

void Worker::start(std::string name, Step step, std::function<void()> last) {
  thread_ = std::jthread([this, name = std::move(name), step = std::move(step),
                          last = std::move(last)](const std::stop_token& stop) {
    run(name, step, stop);
    last();
  });
}

void Worker::stop() { thread_ = {}; }

void Worker::wake() {
  const std::lock_guard lock(mutex_);
  wanted_ = true;
  woken_.notify_one();
}

void Worker::run(const std::string& name, const Step& step, const std::stop_token& stop) {
  Backoff retry(100ms, 10s);
  log::Complaints complaints;
  while (!stop.stop_requested()) {
    TimePoint due;
    try {
      due = step(stop);
      retry.reset();
      complaints.clear();
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      complaints.now(fmt::format("{}: {}; retrying", name, error.what()));
      due = after(retry.next());
    }
    std::unique_lock lock(mutex_);
    woken_.wait_until(lock, stop, due, [&] { return wanted_; });
    wanted_ = false;
  }
}

void Tasks::run(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  std::thread([this, job = std::move(job)]() mutable {
    job();
    job = nullptr;
    const std::lock_guard done(mutex_);
    if (--running_ == 0) idle_.notify_all();
  }).detach();
  ++running_;
}

Tasks::~Tasks() {
  stop_.request_stop();
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [&] { return running_ == 0; });
}

}  // namespace polydra::core
