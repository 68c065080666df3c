// The data, sessions and events of the test NVML.
#include "state.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <list>
#include <mutex>
#include <set>
#include <thread>

namespace test_nvml {
namespace {

namespace fs = std::filesystem;

struct EventQueue {
  std::set<int> gpus;
  std::size_t events_seen = 0;
};

struct Process {
  std::mutex mutex;
  Json machine;
  std::pair<ino_t, std::int64_t> stamp;
  int sessions = 0;
  /// Shares a lock on nvml.open during a session, by which nvidia-smi sees that a GPU is in use.
  int open_file = -1;
  /// A handle is a position in this, from 1. Those before `first_valid` are of earlier sessions.
  std::deque<Target> handles;
  std::size_t first_valid = 0;
  std::list<EventQueue> event_sets;
};

Process& process() {
  static Process state;
  return state;
}

const fs::path& directory() {
  static const auto found = [] {
    Dl_info self{};
    ::dladdr(&process(), &self);
    auto path = fs::canonical(self.dli_fname);
    while (path.has_relative_path() && !fs::exists(path / "nvml.json")) path = path.parent_path();
    return path;
  }();
  return found;
}

int lock_file(const char* name, int operation) {
  const int file = ::open((directory() / name).c_str(), O_RDONLY | O_CLOEXEC);
  ::flock(file, operation);
  return file;
}

void load() {
  struct stat status {};
  ::stat((directory() / "nvml.json").c_str(), &status);
  const std::pair<ino_t, std::int64_t> stamp{status.st_ino, status.st_ctim.tv_nsec};
  if (std::exchange(process().stamp, stamp) != stamp)
    process().machine = Json::parse(std::ifstream(directory() / "nvml.json"));
}

void store() {
  std::ofstream(directory() / "nvml.new") << process().machine;
  fs::rename(directory() / "nvml.new", directory() / "nvml.json");
}

/// What the data says of this function, such as {"result": 999} or {"seconds": 10}.
Json orders_for(const char* function, Target target) {
  const auto& machine = process().machine;
  const auto& subject = target.gpu >= 0 ? machine.at("gpus").at(target.gpu) : machine;
  if (subject.value("lost", false)) return {{"result", Result::gpu_lost}};
  return subject.value("calls", Json::object())
      .value(function, machine.value("calls", Json::object()).value(function, Json::object()));
}

Result run(const char* function, const void* handle, const std::function<void(Call&)>& body,
           bool& is_changed) {
  auto& state = process();
  try {
    if (state.sessions == 0 && std::string_view(function) != "nvmlInitWithFlags")
      return Result::uninitialized;
    Call call{state.machine, target_of(handle), [&](const std::string& change) {
                state.machine["changes"].push_back(change);
                is_changed = true;
              }};
    const auto orders = orders_for(function, call.target);
    if (orders.contains("result")) return orders["result"];
    body(call);
    return Result::success;
  } catch (const Refusal& refusal) {
    return refusal.result;
  } catch (const Json::out_of_range&) {
    return Result::not_supported;
  }
}

int seconds_of(const char* function, const void* handle) {
  const std::lock_guard lock(process().mutex);
  load();
  try {
    return orders_for(function, target_of(handle)).value("seconds", 0);
  } catch (const Refusal&) {
    return 0;
  }
}

Json& find_by_id(Json& list, int id) {
  for (auto& item : list) {
    if (item.at("id") == id) return item;
  }
  throw Refusal{Result::not_found};
}

}  // namespace

void* handle_for(Target target) {
  auto& handles = process().handles;
  auto position = process().first_valid;
  const auto as_tuple = [](Target one) {
    return std::tuple(one.gpu, one.gpu_instance, one.compute_instance);
  };
  while (position < handles.size() && as_tuple(handles[position]) != as_tuple(target)) ++position;
  if (position == handles.size()) handles.push_back(target);
  return &handles[position];
}

Target target_of(const void* handle) {
  if (handle == nullptr) return {};
  const auto& handles = process().handles;
  for (auto position = process().first_valid; position < handles.size(); ++position) {
    if (&handles[position] == handle) return handles[position];
  }
  throw Refusal{Result::invalid_argument};
}

const Json& Call::fact(const char* name) const {
  return target.gpu >= 0 && gpu().contains(name) ? gpu().at(name) : machine.at(name);
}

Json& Call::gpu_instance() const { return find_by_id(gpu().at("instances"), target.gpu_instance); }

Json& Call::compute_instance() const {
  return find_by_id(gpu_instance().at("computes"), target.compute_instance);
}

bool is_monitoring(int gpu) {
  const auto& sets = process().event_sets;
  return std::any_of(sets.begin(), sets.end(),
                     [&](const auto& set) { return set.gpus.contains(gpu); });
}

Result answer(const char* function, const void* handle, const std::function<void(Call&)>& body) {
  std::this_thread::sleep_for(std::chrono::seconds(seconds_of(function, handle)));
  const std::lock_guard lock(process().mutex);
  const int file = lock_file("nvml.lock", LOCK_EX);
  load();
  bool is_changed = false;
  const auto result = run(function, handle, body, is_changed);
  if (is_changed) store();
  ::flock(file, LOCK_UN);
  ::close(file);
  return result;
}

NVML_CALL(nvmlInitWithFlags, nullptr, (U32 /*flags*/), {
  if (process().sessions++ == 0) process().open_file = lock_file("nvml.open", LOCK_SH);
})

NVML_CALL(nvmlShutdown, nullptr, (), {
  if (--process().sessions > 0) return;
  ::flock(process().open_file, LOCK_UN);
  ::close(process().open_file);
  process().first_valid = process().handles.size();
})

extern "C" const char* nvmlErrorString(Result /*result*/) { return "the test's error"; }

NVML_CALL(nvmlEventSetCreate, nullptr, (void** set), {
  *set = &process().event_sets.emplace_back(EventQueue{{}, call.machine.at("events").size()});
})

NVML_CALL(nvmlEventSetFree, nullptr, (void* set),
          { process().event_sets.remove_if([&](const EventQueue& one) { return &one == set; }); })

NVML_CALL(nvmlDeviceRegisterEvents, device, (Device device, U64 types, void* set), {
  if ((types & 8) != 0) static_cast<EventQueue*>(set)->gpus.insert(call.target.gpu);
})

extern "C" Result nvmlEventSetWait_v2(void* set, EventData* event, U32 milliseconds) {
  auto& queue = *static_cast<EventQueue*>(set);
  const auto next_event = [&](Call& call) {
    for (const int gpu : queue.gpus) {
      if (call.machine.at("gpus").at(gpu).value("lost", false)) throw Refusal{Result::gpu_lost};
    }
    const auto& events = call.machine.at("events");
    while (queue.events_seen < events.size()) {
      const auto& next = events[queue.events_seen++];
      if (!queue.gpus.contains(next.at("gpu"))) continue;
      *event = {static_cast<Device>(handle_for({next.at("gpu")})), 8, next.at("xid"),
                next.value("gpu_instance", 0xFFFFFFFF), 0xFFFFFFFF};
      return;
    }
    throw Refusal{Result::timeout};
  };
  constexpr U32 step = 50;
  for (U32 waited = 0;; waited += step) {
    const auto result = answer("nvmlEventSetWait_v2", nullptr, next_event);
    if (result != Result::timeout || waited >= milliseconds) return result;
    std::this_thread::sleep_for(std::chrono::milliseconds(step));
  }
}

}  // namespace test_nvml
