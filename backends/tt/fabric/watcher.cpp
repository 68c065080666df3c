#include "tt/fabric/watcher.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <polydra/trust.hpp>
#include <stdexcept>
#include <utility>

#include "common/files.hpp"
#include "common/threads.hpp"

namespace polydra::tt {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Saves publishing every device twice at the first start.
constexpr auto wait_for_first_answer = 1500ms;
constexpr auto time_between_calls = 2s;

/// Beside the backend's real file, since the backend directory may hold only a link to it.
fs::path library_path() {
  static const char anchor = 0;
  Dl_info backend{};
  if (::dladdr(&anchor, &backend) == 0) throw std::runtime_error("tt.so cannot find its own file");
  return fs::canonical(backend.dli_fname).parent_path() / "tt/fabric.so";
}

const FabricLibrary& load_library(const Host& host) {
  const auto path = library_path();
  // So that a repair counts at once.
  host.watch_writes(path);
  const auto refusal = [&](std::string_view cause) {
    return std::runtime_error(fmt::format(
        "{} {}; install it together with tt.so, or unset fabric_address", path.string(), cause));
  };
  if (!fs::exists(path)) throw refusal("is missing");
  try {
    require_trusted_file(path);
  } catch (const Untrusted& cause) {
    throw std::runtime_error(fmt::format("{} is refused: {}", path.string(), cause.what()));
  }
  // Never closed: gRPC's threads outlive its channels.
  void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle != nullptr ? ::dlsym(handle, "polydra_tt_fabric") : nullptr;
  if (entry == nullptr) throw refusal(fmt::format("cannot be loaded ({})", ::dlerror()));
  const auto& library = *reinterpret_cast<decltype(&polydra_tt_fabric)>(entry)();
  if (std::string_view(library.version) != POLYDRA_VERSION) throw refusal("is of another release");
  return library;
}

}  // namespace

FabricWatcher::FabricWatcher(Host host, std::string address)
    : host_(host),
      address_(std::move(address)),
      cache_file_(host.state_dir() / "fabric.pb"),
      library_(load_library(host)) {
  try {
    if (const auto cached = common::read_file(cache_file_.path())) {
      wirings_ = trace_wiring(library_.decode(*cached));
      answer_ = *cached;
      cache_file_.assume(*cached);
    }
  } catch (const std::runtime_error& error) {
    host_.warn(fmt::format("{} is ignored until the fabric agent answers: {}",
                           cache_file_.path().string(), error.what()));
  }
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
  if (host_.read_only()) return wirings;
  if (const auto cause = cache_file_.store(std::move(answer)))
    problems.push_back(fmt::format("the fabric's topology will not outlast a restart: {}", *cause));
  return wirings;
}

void FabricWatcher::forget() {
  const std::lock_guard lock(mutex_);
  answer_.clear();
  wirings_.clear();
}

void FabricWatcher::run(const std::stop_token& stop) {
  do {
    try {
      library_.follow(address_, stop, [this](const std::string& answer) { take(answer); });
    } catch (const std::exception& error) {
      report_failure(error.what());
    }
  } while (common::pause(time_between_calls, stop));
}

void FabricWatcher::take(const std::string& answer) {
  try {
    auto wirings = trace_wiring(library_.decode(answer));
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
