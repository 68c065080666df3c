#include "nvidia/nvml/session.hpp"

#include <polydra/common/threads.hpp>

namespace polydra::nvidia::nvml {
namespace {

// A wait cannot be interrupted, so this is also how long closing the session may have to wait.
constexpr std::chrono::milliseconds event_wait{500};

}  // namespace

Session::~Session() {
  listener_ = {};
  close();
}

void Session::open() {
  if (is_open_) return;
  library_.require("initialise NVML", init_with_flags, no_gpu_is_no_error);
  is_open_ = true;
  if (library_.call(create_event_set, &events_) != Result::success) events_ = nullptr;
}

void Session::close() {
  if (!std::exchange(is_open_, false)) return;
  // Events that are still queued would be lost with the set.
  constexpr int most_queued = 1000;
  for (int i = 0; i < most_queued; ++i) {
    if (receive_event({}) != Result::success) break;
  }
  if (events_ != nullptr) library_.call(free_event_set, std::exchange(events_, nullptr));
  library_.call(shutdown);
  const std::lock_guard lock(listeners_mutex_);
  listened_to_.clear();
}

std::shared_lock<std::shared_mutex> Session::use() {
  const std::lock_guard turn(turnstile_);
  if (!is_open_) {
    const std::lock_guard alone(users_);
    open();
  }
  return std::shared_lock(users_);
}

void Session::while_closed(const std::function<void()>& work) {
  const std::lock_guard turn(turnstile_);
  const std::lock_guard alone(users_);
  close();
  work();
}

void Session::while_alone(const std::string& uuid, const std::function<void()>& work) {
  std::unique_lock lock(listeners_mutex_);
  const auto listened_to = listened_to_;
  lock.unlock();
  while_closed([&] {
    open();
    const std::unique_ptr<Session, void (*)(Session*)> closer(this,
                                                              [](Session* self) { self->close(); });
    for (const auto& [old_handle, other] : listened_to) {
      Device device = nullptr;
      if (other != uuid && library_.call(get_by_uuid, other.c_str(), &device) == Result::success)
        listen_to(device, other);
    }
    work();
  });
}

bool Session::listen_to(Device device, const std::string& uuid) {
  const std::lock_guard lock(listeners_mutex_);
  if (listened_to_.contains(device)) return true;
  if (events_ == nullptr ||
      library_.call(register_events, device, xid_event, events_) != Result::success)
    return false;
  listened_to_[device] = uuid;
  if (!listener_.joinable())
    listener_ = std::jthread([this](const std::stop_token& stop) { keep_listening(stop); });
  return true;
}

void Session::keep_listening(const std::stop_token& stop) {
  common::name_thread("xid-events");
  while (!stop.stop_requested()) {
    const auto due = std::chrono::steady_clock::now() + event_wait;
    std::unique_lock turn(turnstile_);
    std::shared_lock in_use(users_);
    turn.unlock();
    const auto result = receive_event(event_wait);
    if (result == Result::success) continue;
    if (result != Result::timeout) replace_event_set();
    in_use.unlock();
    const auto rest = due - std::chrono::steady_clock::now();
    if (rest.count() > 0)
      common::pause(std::chrono::duration_cast<std::chrono::milliseconds>(rest), stop);
  }
}

// With a lost GPU in the set, every wait fails at once, and no other GPU's Xid would be heard.
void Session::replace_event_set() {
  const std::lock_guard lock(listeners_mutex_);
  EventSet fresh = nullptr;
  if (library_.call(create_event_set, &fresh) != Result::success) return;
  std::erase_if(listened_to_, [&](const auto& gpu) {
    return library_.call(register_events, gpu.first, xid_event, fresh) != Result::success;
  });
  library_.call(free_event_set, std::exchange(events_, fresh));
}

Result Session::receive_event(std::chrono::milliseconds timeout) {
  if (events_ == nullptr) return Result::timeout;
  EventData event{};
  const auto result =
      library_.call(wait_for_event, events_, &event, static_cast<U32>(timeout.count()));
  if (result != Result::success || event.type != xid_event) return result;
  std::unique_lock lock(listeners_mutex_);
  const auto known = listened_to_.find(event.device);
  auto uuid = known != listened_to_.end() ? known->second : "";
  lock.unlock();
  if (uuid.empty()) uuid = Query(library_, event.device).text(get_uuid);
  on_xid_({uuid, event.data, event.gpu_instance});
  return result;
}

}  // namespace polydra::nvidia::nvml
