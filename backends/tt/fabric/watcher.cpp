#include "tt/fabric/watcher.hpp"

#include <fmt/core.h>

#include <polydra/common/threads.hpp>
#include <stdexcept>
#include <utility>

namespace polydra::tt {
namespace {

using namespace std::chrono_literals;

// Waiting for the first answer saves publishing every device twice at the first start.
constexpr auto wait_for_first_answer = 1500ms;
constexpr auto time_after_failure = 2s;

}  // namespace

FabricWatcher::FabricWatcher(Host host, FabricService service)
    : host_(host),
      service_(std::move(service)),
      cache_file_(host, service_.cache_file, "a restart forgets the fabric's topology") {
  cache_file_.load([this](const std::string& answer) {
    service_.check(answer);
    answer_.bytes = answer;
  });
  if (host_.read_only()) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  std::unique_lock lock(mutex_);
  updated_.wait_for(lock, wait_for_first_answer,
                    [&] { return !answer_.bytes.empty() || !failure_.empty(); });
}

FabricWatcher::Answer FabricWatcher::latest(std::vector<std::string>& problems) {
  std::unique_lock lock(mutex_);
  if (!failure_.empty()) {
    problems.push_back(fmt::format(
        "the {} at {}: {}; {} until it recovers. Check it, and {}", service_.name, service_.address,
        failure_, answer_.bytes.empty() ? "devices lack its attributes" : "its last answer stands",
        service_.setting));
  }
  auto answer = answer_;
  lock.unlock();
  cache_file_.store(answer.bytes, problems);
  return answer;
}

void FabricWatcher::forget() {
  const std::lock_guard lock(mutex_);
  answer_ = {};
}

void FabricWatcher::run(const std::stop_token& stop) {
  common::name_thread("tt-fabric");
  std::chrono::seconds pause{};
  do {
    try {
      service_.call(stop, [this](const std::string& answer) { take(answer); });
      pause = service_.time_between_calls;
    } catch (const std::exception& error) {
      report_failure(error.what());
      pause = time_after_failure;
    }
  } while (common::pause(pause, stop));
}

void FabricWatcher::take(const std::string& answer) {
  try {
    service_.check(answer);
    const std::lock_guard lock(mutex_);
    if (answer_.current && answer == answer_.bytes) return;
    failure_.clear();
    answer_ = {answer, true};
    updated_.notify_all();
    host_.changed();
  } catch (const std::runtime_error& error) {
    report_failure(error.what());
  }
}

void FabricWatcher::report_failure(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  answer_.current = false;
  if (std::exchange(failure_, cause) != cause) host_.changed();
  updated_.notify_all();
}

}  // namespace polydra::tt
