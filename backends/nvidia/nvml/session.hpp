#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "nvidia/nvml/library.hpp"

namespace polydra::nvidia::nvml {

struct XidEvent {
  std::string gpu;
  U64 xid = 0;
  U32 gpu_instance = whole_gpu;
};

/// The time from NVML's initialisation to its shutdown, in which it has the GPUs open and Xids
/// arrive. Thread-safe.
class Session {
 public:
  /// `on_xid` runs on a thread of the session's own.
  Session(const std::filesystem::path& file, std::function<void(const XidEvent&)> on_xid)
      : library_(file), on_xid_(std::move(on_xid)) {}
  Session(const Session&) = delete;
  ~Session();

  /// Opens the session if need be, and keeps it open while the result lives. Throws if it cannot.
  [[nodiscard]] std::shared_lock<std::shared_mutex> use();
  /// Runs `work` with every handle released, and nobody else using NVML.
  void while_closed(const std::function<void()>& work);
  /// Likewise, but in a fresh session, whose handles are released afterwards. The Xids of all GPUs
  /// but that one are still heard.
  void while_alone(const std::string& uuid, const std::function<void()>& work);

  /// Returns whether the GPU's Xids will arrive. The caller is using the session.
  bool listen_to(Device device, const std::string& uuid);

  [[nodiscard]] const Library& library() const { return library_; }

 private:
  void open();
  void close();
  /// The caller is using the session, or has it alone.
  Result receive_event(std::chrono::milliseconds timeout);
  void replace_event_set();
  void keep_listening(const std::stop_token& stop);

  const Library library_;
  const std::function<void(const XidEvent&)> on_xid_;

  /// Whoever wants the session alone holds this, so that a stream of users cannot keep it waiting.
  std::mutex turnstile_;
  std::shared_mutex users_;
  bool is_open_ = false;
  EventSet events_ = nullptr;

  /// Also guards a change of events_ while the session is in use.
  std::mutex listeners_mutex_;
  std::map<Device, std::string> listened_to_;
  std::jthread listener_;
};

}  // namespace polydra::nvidia::nvml
