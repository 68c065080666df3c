#include "tpu/metadata_watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/threads.hpp>
#include <utility>

#include "common/module.hpp"

namespace polydra::tpu {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds first_wait = 1500ms;
// Rounds start close together, because attributes can be late on a machine that has just booted.
constexpr std::chrono::milliseconds first_pause = 250ms;
constexpr std::chrono::milliseconds longest_pause = 5s;
// Notices are urgent, but a slice's attributes hardly change after the first minutes. From then on
// they are asked for only once in this many rounds.
constexpr unsigned rounds_per_refresh = 12;

constexpr long http_ok = 200;
constexpr long http_not_found = 404;
constexpr long http_unavailable = 503;

}  // namespace

MetadataWatcher::MetadataWatcher(Host host, std::string server, std::vector<std::string> paths)
    : host_(host),
      server_(std::move(server)),
      paths_(std::move(paths)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {
  std::unique_lock lock(mutex_);
  round_finished_.wait_for(lock, first_wait, [this] { return !awaited_; });
  awaited_ = false;
}

void MetadataWatcher::ask_for(std::vector<std::string> paths) {
  const std::lock_guard lock(mutex_);
  paths_ = std::move(paths);
  std::erase_if(report_.answers, [this](const auto& answer) {
    return std::ranges::count(paths_, answer.first) == 0;
  });
}

MetadataWatcher::Report MetadataWatcher::report() const {
  const std::lock_guard lock(mutex_);
  return report_;
}

void MetadataWatcher::run(const std::stop_token& stop) {
  common::name_thread("tpu-metadata");
  HttpClient client;
  std::string failure;
  auto pause = first_pause;
  for (unsigned round = 0;; ++round, pause = std::min(2 * pause, longest_pause)) {
    try {
      if (!client) {
        const auto* http =
            static_cast<const HttpModule*>(common::load_module(host_, "tpu", "http"));
        client = http->make_client("Metadata-Flavor: Google", stop);
      }
      const bool is_due = round < 2 * rounds_per_refresh || round % rounds_per_refresh == 0;
      failure = ask_round(client, is_due || !failure.empty());
    } catch (const std::exception& error) {
      failure = error.what();
    }
    if (stop.stop_requested()) return;
    finish_round(failure);
    if (!common::pause(pause, stop)) return;
  }
}

std::string MetadataWatcher::ask_round(const HttpClient& get, bool refresh) {
  std::unique_lock lock(mutex_);
  auto paths = paths_;
  for (const auto& path : slice_paths()) {
    if (!refresh && report_.answers.contains(path)) std::erase(paths, path);
  }
  lock.unlock();
  std::string failure;
  for (const auto& path : paths) {
    const auto response = get(fmt::format("http://{}/computeMetadata/v1/{}", server_, path));
    // That path comes last, so the others have told this 503 from an outage.
    const bool is_unscheduled =
        response.status == http_unavailable && path == upcoming_maintenance && failure.empty();
    if (response.status == http_ok || response.status == http_not_found || is_unscheduled) {
      note_answer(path, response.status == http_ok ? response.body : "");
    } else if (failure.empty()) {
      failure = fmt::format("HTTP status {} for {}", response.status, path);
    }
  }
  return failure;
}

void MetadataWatcher::note_answer(const std::string& path, const std::string& body) {
  std::unique_lock lock(mutex_);
  const auto known = report_.answers.find(path);
  if (known != report_.answers.end() && known->second == body) return;
  report_.answers[path] = body;
  if (awaited_) return;
  lock.unlock();
  host_.changed();
}

void MetadataWatcher::finish_round(const std::string& failure) {
  const auto message =
      failure.empty() ? ""
                      : fmt::format(
                            "cannot ask the metadata server at {}: {}; it will be asked again, and "
                            "what it last said stands. Check the route, and GCE_METADATA_HOST",
                            server_, failure);
  std::unique_lock lock(mutex_);
  const bool differs = std::exchange(report_.failure, message) != message;
  const bool awaited = std::exchange(awaited_, false);
  lock.unlock();
  round_finished_.notify_all();
  if (differs && !awaited) host_.changed();
}

}  // namespace polydra::tpu
