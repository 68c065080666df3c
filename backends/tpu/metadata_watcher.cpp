#include "tpu/metadata_watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace polydra::tpu {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds first_wait = 1500ms;
// Rounds start close together, because attributes can be late on a machine that has just booted.
constexpr std::chrono::milliseconds first_pause = 250ms;
constexpr std::chrono::milliseconds longest_pause = 5s;

constexpr long http_ok = 200;
constexpr long http_not_found = 404;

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
  std::optional<HttpClient> client;
  for (auto pause = first_pause; !stop.stop_requested();
       pause = std::min(2 * pause, longest_pause)) {
    std::string failure;
    try {
      if (!client) client.emplace("Metadata-Flavor: Google", stop);
      failure = ask_round(*client);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    if (stop.stop_requested()) return;
    finish_round(failure);
    std::unique_lock lock(mutex_);
    round_finished_.wait_for(lock, stop, pause, [] { return false; });
  }
}

std::string MetadataWatcher::ask_round(HttpClient& client) {
  std::unique_lock lock(mutex_);
  const auto paths = paths_;
  lock.unlock();
  std::string failure;
  for (const auto& path : paths) {
    const auto response = client.get(fmt::format("http://{}/computeMetadata/v1/{}", server_, path));
    if (response.status == http_ok || response.status == http_not_found) {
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
