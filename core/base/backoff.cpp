#include "core/base/backoff.hpp"

#include <algorithm>
#include <condition_variable>
#include <random>
#include <utility>

namespace polydra::core {

Duration random_up_to(Duration limit) {
  thread_local std::minstd_rand generator(std::random_device{}());
  return limit * std::uniform_int_distribution(0, 1000)(generator) / 1000;
}

Duration jittered(Duration delay) { return delay * 3 / 4 + random_up_to(delay / 2); }

bool pause_for(Duration delay, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, delay, [] { return false; });
  return !stop.stop_requested();
}

Duration Backoff::next() { return jittered(std::exchange(next_, std::min(next_ * 2, longest_))); }

}  // namespace polydra::core
