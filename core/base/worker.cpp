#include "core/base/worker.hpp"

#include <pthread.h>

#include <deque>
#include <set>
#include <system_error>
#include <utility>

namespace polydra::core {
namespace {

class ThreadPool {
 public:
  /// It is never destroyed, because its threads still wait on it while the process exits.
  static ThreadPool& instance() {
    static auto* const pool = new ThreadPool;
    return *pool;
  }

  void run(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (idle_ <= jobs_.size()) {
      std::thread([this, permanent = !has_permanent_thread_] { serve(permanent); }).detach();
      has_permanent_thread_ = true;
      ++idle_;
    }
    jobs_.push_back(std::move(job));
    offered_.notify_one();
  }

 private:
  static constexpr auto linger = 1s;

  void serve(bool permanent) {
    std::unique_lock lock(mutex_);
    while (offered_.wait_until(lock, permanent ? never : after(linger),
                               [&] { return !jobs_.empty(); })) {
      --idle_;
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exchange(job, nullptr)();
      name_thread("idle");
      lock.lock();
      ++idle_;
    }
    --idle_;
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::deque<std::function<void()>> jobs_;
  std::size_t idle_ = 0;
  bool has_permanent_thread_ = false;
};

}  // namespace

void name_thread(const std::string& name) {
  ::pthread_setname_np(::pthread_self(), name.substr(0, 15).c_str());
}

void Tasks::run(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  ThreadPool::instance().run([this, job = std::move(job)]() mutable {
    name_thread(name_);
    std::exchange(job, nullptr)();
    const std::lock_guard ending(mutex_);
    if (--running_ == 0) ended_.notify_all();
  });
  ++running_;
}

void Tasks::wait() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return running_ == 0; });
}

Tasks::~Tasks() {
  request_stop();
  wait();
}

/// The thread that hands each Worker's step to the pool when it is due.
class Scheduler {
 public:
  static Scheduler& instance() {
    static auto* const scheduler = new Scheduler;
    return *scheduler;
  }

  void add(Worker& worker) {
    const std::lock_guard lock(mutex_);
    workers_.insert(&worker);
    worker.due_ = Clock::now();
    replan();
  }

  void remove(Worker& worker) {
    std::unique_lock lock(mutex_);
    workers_.erase(&worker);
    step_ended_.wait(lock, [&] { return !worker.running_; });
  }

  void wake(Worker& worker, TimePoint due) {
    const std::lock_guard lock(mutex_);
    worker.due_ = std::min(worker.due_, due);
    replan();
  }

 private:
  // Most steps are short, and many fall due together or wake each other. So while one is running,
  // the next waits this long for its thread before it gets another.
  static constexpr auto wait_for_busy_thread = 5ms;

  Scheduler() {
    std::thread([this] { dispatch(); }).detach();
  }

  // The caller of these four holds the mutex.
  [[nodiscard]] Worker* earliest() const {
    Worker* found = nullptr;
    for (auto* worker : workers_) {
      if (!worker->running_ && worker->due_ < (found != nullptr ? found->due_ : never))
        found = worker;
    }
    return found;
  }

  [[nodiscard]] TimePoint next_dispatch() const {
    const auto* next = earliest();
    if (next == nullptr) return never;
    return busy_threads_ > 0 ? next->due_ + wait_for_busy_thread : next->due_;
  }

  void replan() {
    if (next_dispatch() < planned_) replanned_.notify_one();
  }

  Worker* take_due() {
    auto* worker = earliest();
    if (worker == nullptr || Clock::now() < worker->due_) return nullptr;
    worker->running_ = true;
    worker->due_ = never;
    return worker;
  }

  [[noreturn]] void dispatch() {
    name_thread("scheduler");
    std::unique_lock lock(mutex_);
    while (true) {
      planned_ = next_dispatch();
      if (Clock::now() < planned_) {
        replanned_.wait_until(lock, planned_);
        continue;
      }
      auto* worker = take_due();
      try {
        ThreadPool::instance().run([this, worker] { run_due_steps(worker); });
        ++busy_threads_;
      } catch (const std::system_error&) {
        // The node is out of threads, so the step waits for one of those that are running.
        worker->running_ = false;
        worker->due_ = after(100ms);
      }
    }
  }

  void run_due_steps(Worker* worker) {
    while (worker != nullptr) {
      const auto due = worker->run_step();
      const std::lock_guard lock(mutex_);
      worker->due_ = std::min(worker->due_, due);
      worker->running_ = false;
      step_ended_.notify_all();
      worker = take_due();
      if (worker == nullptr) --busy_threads_;
      replan();
    }
  }

  std::mutex mutex_;
  std::condition_variable replanned_;
  std::condition_variable step_ended_;
  std::set<Worker*> workers_;
  TimePoint planned_ = never;
  int busy_threads_ = 0;
};

void Worker::start(std::string name, Step step) {
  name_ = std::move(name);
  step_ = std::move(step);
  stop_ = {};
  Scheduler::instance().add(*this);
}

void Worker::stop() {
  if (!step_) return;
  stop_.request_stop();
  Scheduler::instance().remove(*this);
}

void Worker::wake(Duration delay) { Scheduler::instance().wake(*this, after(delay)); }

TimePoint Worker::run_step() {
  if (stop_.stop_requested()) return never;
  name_thread(name_);
  try {
    const auto due = step_(stop_.get_token());
    retry_.reset();
    failures_.clear();
    return due;
  } catch (const std::exception& error) {
    if (!stop_.stop_requested())
      failures_.update(fmt::format("{}: {}; retrying", name_, error.what()));
    return after(retry_.next());
  }
}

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
