#include "core/base/degradation.hpp"

#include <algorithm>
#include <map>

#include "core/base/clock.hpp"
#include "core/base/log.hpp"

namespace polydra::core {
namespace {

struct Degradations {
  std::mutex mutex;
  std::map<const Degradation*, std::string> descriptions;
};

Degradations& degradations() {
  static Degradations in_effect;
  return in_effect;
}

}  // namespace

void Degradation::begin(std::string description) {
  std::unique_lock lock(degradations().mutex);
  const bool is_new = degradations().descriptions.insert_or_assign(this, description).second;
  lock.unlock();
  if (is_new) log::warn("{}", std::move(description));
}

void Degradation::end() {
  if (dismiss()) log::info("{} is back", feature_);
}

bool Degradation::dismiss() {
  const std::lock_guard lock(degradations().mutex);
  return degradations().descriptions.erase(this) > 0;
}

Worker::Step Degradation::while_failing(std::string loss, Worker::Step step) {
  return [this, loss = std::move(loss), step = std::move(step),
          retry = Backoff(100ms, 10s)](const std::stop_token& stop) mutable {
    try {
      const auto due = step(stop);
      retry.reset();
      if (!stop.stop_requested()) end();
      return due;
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) begin(fmt::format("{}: {}", loss, error.what()));
      return after(retry.next());
    }
  };
}

std::vector<std::string> Degradation::all() {
  std::vector<std::string> descriptions;
  const std::lock_guard lock(degradations().mutex);
  descriptions.reserve(degradations().descriptions.size());
  for (const auto& entry : degradations().descriptions) descriptions.push_back(entry.second);
  std::ranges::sort(descriptions);
  return descriptions;
}

}  // namespace polydra::core
