#include "core/base/background_job.hpp"

#include <system_error>

namespace polydra::core {

void BackgroundJob::run(Duration timeout) {
  std::unique_lock lock(mutex_);
  if (done_ == requested_) {
    began_ = Clock::now();
    try {
      runs_.run([this] { work(); });
    } catch (const std::system_error&) {
      return;  // The node is out of threads, which callers survive as they do a stall.
    }
  }
  const auto ticket = ++requested_;
  if (timeout > Duration())
    ended_.wait_until(lock, began_ + timeout, [&] { return done_ >= ticket; });
}

void BackgroundJob::work() {
  std::unique_lock lock(mutex_);
  while (done_ < requested_) {
    const auto served = requested_;
    lock.unlock();
    job_();
    lock.lock();
    done_ = served;
    began_ = Clock::now();
    ended_.notify_all();
  }
}

}  // namespace polydra::core
