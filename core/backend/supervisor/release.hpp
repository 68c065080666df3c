// Has the agents close a backend for a while, so that it has no handle on a device or its kernel
// driver. A process that has exited has released every handle, whatever a vendor's library does.
// Both sides hold file locks, so neither one's death can leave the other waiting.
#pragma once

#include "core/base/locks.hpp"

namespace polydra::core {

/// An entry of this directory appears whenever a release is requested.
inline fs::path release_dir(const fs::path& state_dir) { return state_dir / "release"; }
inline constexpr std::string_view release_request_suffix = ".requested";

/// A command's side. No agent has the backend open for as long as this exists.
class BackendRelease {
 public:
  /// Waits for the agents to close the backend, and throws if they have not by the timeout.
  BackendRelease(const fs::path& state_dir, const std::string& backend, Duration timeout);
  BackendRelease(const BackendRelease&) = delete;
  BackendRelease& operator=(const BackendRelease&) = delete;
  ~BackendRelease();

 private:
  const fs::path request_;
  const FileLock requester_;
  std::optional<FileLock> closed_;
};

/// An agent's side, for one thread.
class BackendUse {
 public:
  BackendUse(const fs::path& state_dir, const std::string& backend)
      : stem_(release_dir(state_dir) / backend) {}

  /// Keeps commands waiting until `end`. Returns false if one wants the backend released, which
  /// the caller must close it for. If the state directory is unusable, no command can ask.
  bool begin_or_continue();
  void end() { open_.reset(); }

 private:
  const std::string stem_;
  std::optional<FileLock> open_;
};

}  // namespace polydra::core
