#pragma once

#include <mutex>

#include "core/base/files.hpp"

namespace polydra::core {

/// Whether the kubelet that is running now has registered a driver. It is thread-safe.
///
/// A kubelet that starts knows no driver and does not say so. But it makes its pod-resources socket
/// anew before it deletes the node's ResourceSlices, so that socket's age tells one run from the
/// next.
class KubeletRegistration {
 public:
  explicit KubeletRegistration(const fs::path& kubelet_dir)
      : socket_(kubelet_dir / "pod-resources/kubelet.sock") {}

  void set(bool registered) {
    const std::lock_guard lock(mutex_);
    registered_ = registered;
    kubelet_started_ = start_time();
  }

  [[nodiscard]] bool is_current() const {
    const std::lock_guard lock(mutex_);
    return registered_ && (!kubelet_started_ || kubelet_started_ == start_time());
  }

 private:
  [[nodiscard]] std::optional<fs::file_time_type> start_time() const {
    std::error_code absent;
    const auto time = fs::last_write_time(socket_, absent);
    return absent ? std::nullopt : std::optional(time);
  }

  const fs::path socket_;
  mutable std::mutex mutex_;
  bool registered_ = false;
  /// Nothing if the socket could not be seen, and so tells nothing.
  std::optional<fs::file_time_type> kubelet_started_;
};

}  // namespace polydra::core
