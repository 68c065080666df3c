#include "core/base/worker.hpp"

#include "core/base/backoff.hpp"
#include "core/base/log.hpp"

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
  log::WarningDeduper complaints;
  while (!stop.stop_requested()) {
    TimePoint due;
    try {
      due = step(stop);
      retry.reset();
      complaints.clear();
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      complaints.update(fmt::format("{}: {}; retrying", name, error.what()));
      due = after(retry.next());
    }
    std::unique_lock lock(mutex_);
    woken_.wait_until(lock, stop, due, [&] { return wanted_; });
    wanted_ = false;
  }
}

void Tasks::run(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  if (waiting_ <= jobs_.size()) {
    std::thread([this] { attend(); }).detach();
    ++threads_;
    ++waiting_;
  }
  jobs_.push_back(std::move(job));
  lock.unlock();
  offered_.notify_one();
}

void Tasks::attend() {
  std::unique_lock lock(mutex_);
  const auto is_needed = [&] { return !jobs_.empty() || ending_; };
  while (true) {
    if (!offered_.wait_for(lock, linger, is_needed) && waiting_ == 1)
      offered_.wait(lock, is_needed);
    --waiting_;
    if (jobs_.empty()) break;
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
    ++waiting_;
  }
  if (--threads_ == 0) ended_.notify_all();
}

Tasks::~Tasks() {
  stop_.request_stop();
  std::unique_lock lock(mutex_);
  ending_ = true;
  offered_.notify_all();
  ended_.wait(lock, [&] { return threads_ == 0; });
}

}  // namespace polydra::core
