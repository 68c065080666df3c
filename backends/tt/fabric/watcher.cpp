#include "tt/fabric/watcher.hpp"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "common/module.hpp"
#include "common/threads.hpp"

namespace polydra::tt {
namespace {

using namespace std::chrono_literals;

// Waiting for the first answer saves publishing every device twice at the first start.
constexpr auto wait_for_first_answer = 1500ms;
constexpr auto time_between_calls = 2s;

}  // namespace

FabricWatcher::FabricWatcher(Host host, std::string address)
    : host_(host),
      address_(std::move(address)),
      cache_file_(host, "fabric.pb", "a restart forgets the fabric's topology"),
      module_(*static_cast<const FabricModule*>(common::load_module(host, "tt", "fabric"))) {
  cache_file_.load([this](const std::string& answer) {
    wirings_ = trace_wiring(module_.decode(answer));
    answer_ = answer;
  });
  if (host_.read_only()) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  std::unique_lock lock(mutex_);
  updated_.wait_for(lock, wait_for_first_answer,
                    [&] { return !answer_.empty() || !failure_.empty(); });
}

Wirings FabricWatcher::wirings(std::vector<std::string>& problems) {
  std::unique_lock lock(mutex_);
  if (!failure_.empty()) {
    problems.push_back(fmt::format(
        "the fabric agent at {}: {}; {} until it recovers. Check it, and fabric_address", address_,
        failure_, answer_.empty() ? "devices lack its attributes" : "its last answer stands"));
  }
  auto wirings = wirings_;
  auto answer = answer_;
  lock.unlock();
  cache_file_.store(std::move(answer), problems);
  return wirings;
}

void FabricWatcher::forget() {
  const std::lock_guard lock(mutex_);
  answer_.clear();
  wirings_.clear();
}

void FabricWatcher::run(const std::stop_token& stop) {
  common::name_thread("tt-fabric");
  do {
    try {
      module_.follow(address_, stop, [this](const std::string& answer) { take(answer); });
    } catch (const std::exception& error) {
      report_failure(error.what());
    }
  } while (common::pause(time_between_calls, stop));
}

void FabricWatcher::take(const std::string& answer) {
  try {
    auto wirings = trace_wiring(module_.decode(answer));
    const std::lock_guard lock(mutex_);
    if (answer == answer_ && failure_.empty()) return;
    failure_.clear();
    answer_ = answer;
    wirings_ = std::move(wirings);
    updated_.notify_all();
    host_.changed();
  } catch (const std::runtime_error& error) {
    report_failure(error.what());
  }
}

void FabricWatcher::report_failure(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(failure_, cause) != cause) host_.changed();
  updated_.notify_all();
}

}  // namespace polydra::tt
