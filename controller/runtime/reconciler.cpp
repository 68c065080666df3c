#include "controller/runtime/reconciler.hpp"

#include <ctime>

namespace polydra::controller {
namespace {

constexpr Metric passes{"passes_total", "Passes of a job over all that it looks after."};
constexpr Metric pass_errors{"errors_total",
                             "Steps of a job that failed, and will be tried again."};

Duration thread_cpu_time() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace

Reconciler::Reconciler(const Context& context, std::string job)
    : context_(context), job_(std::move(job)) {
  for (const auto& counter : {passes, pass_errors})
    context_.metrics.count(counter, {{"reconciler", job_}}, 0);
}

void Reconciler::start(std::function<void(const std::stop_token&)> pass) {
  pass_ = std::move(pass);
  worker_.start(job_, [this](const std::stop_token& stop) { return step(stop); });
}

TimePoint Reconciler::step(const std::stop_token& stop) {
  awaits_caches_ = true;
  for (const auto& cache : followed_) {
    if (!cache.first->has_synced()) return never;
  }
  awaits_caches_ = false;
  const auto cpu_before = thread_cpu_time();
  due_ = never;
  stop_ = stop;
  for (auto& failure : failures_) failure.second.attempted = false;
  try {
    pass_(stop);
  } catch (const std::exception&) {
    context_.metrics.count(pass_errors, {{"reconciler", job_}});
    throw;
  }
  std::erase_if(failures_, [](const auto& failure) { return !failure.second.attempted; });
  context_.metrics.count(passes, {{"reconciler", job_}});
  if (!std::exchange(announced_, true)) log::info("{}: running", job_);
  // A large cluster changes all the time. This keeps the job to a tenth of a core.
  core::pause_for(std::clamp<Duration>((thread_cpu_time() - cpu_before) * 9, 10ms, 1s), stop);
  return due_;
}

void Reconciler::again_at(TimePoint time) {
  const std::lock_guard lock(mutex_);
  due_ = std::min(due_, time);
}

std::string Reconciler::last_failure(const std::string& subject) const {
  const std::lock_guard lock(mutex_);
  const auto found = failures_.find(subject);
  const bool known = found != failures_.end() && !found->second.message.empty();
  return subject + (known ? ": " + found->second.message : " will be tried again");
}

bool Reconciler::attempt(const std::string& subject, const std::function<void()>& work) {
  if (stop_.stop_requested()) return false;
  std::unique_lock lock(mutex_);
  const auto earlier = failures_.find(subject);
  if (earlier != failures_.end() && Clock::now() < earlier->second.retry_at) {
    earlier->second.attempted = true;
    due_ = std::min(due_, earlier->second.retry_at);
    return false;
  }
  lock.unlock();
  try {
    work();
    lock.lock();
    failures_.erase(subject);
    return true;
  } catch (const std::exception& error) {
    if (!lock) lock.lock();
    auto& failure = failures_[subject];
    failure.attempted = true;
    failure.retry_at = after(failure.backoff.next());
    due_ = std::min(due_, failure.retry_at);
    const auto* refusal = dynamic_cast<const ApiError*>(&error);
    if (stop_.stop_requested() || (refusal != nullptr && refusal->status() == 409)) return false;
    context_.metrics.count(pass_errors, {{"reconciler", job_}});
    if (std::exchange(failure.message, error.what()) != error.what())
      log::warn("{}: {}: {}; retrying", job_, subject, error.what());
    return false;
  }
}

}  // namespace polydra::controller
