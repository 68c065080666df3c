#pragma once

#include "core/base/path_watcher.hpp"
#include "core/claims/claims.hpp"
#include "core/devices/driver_context.hpp"

namespace polydra::core {

/// How one driver's devices reach containers: there is one kind for each mode.
class Frontend {
 public:
  virtual ~Frontend() = default;

  /// Opens or closes the sockets, which both of two overlapping agents serve. Returns whether
  /// another agent is there. Called over and over, by one thread.
  virtual bool keep_open(bool /*needed*/) { return false; }
  /// Whether the kubelet can reach it for claims. If keep_open throws without that, it gets no
  /// role.
  [[nodiscard]] virtual bool is_open() const { return false; }
  virtual void set_role(Role role) = 0;

  // For any thread.
  virtual void devices_changed() = 0;
  /// The backend has looked at the machine again, so its edits may differ.
  virtual void scanned() {}
  /// What keeps containers from getting the devices.
  virtual std::vector<std::string> problems() = 0;
  /// The socket of another driver that keeps it from opening, if any.
  virtual std::optional<fs::path> rival_socket() { return std::nullopt; }

  /// Stops what only the leader may do.
  virtual void stop_offering() = 0;
  /// Ends the rest, once another agent can become the leader, and waits for the calls in flight.
  virtual void close() {}
};

struct FrontendParts {
  const DriverContext& context;
  Claims& claims;
  /// Stops before any frontend is destroyed.
  PathWatcher& watcher;
  /// Has keep_open called soon.
  std::function<void()> wake;
};

}  // namespace polydra::core
