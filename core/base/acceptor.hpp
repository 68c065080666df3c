#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "core/base/files.hpp"

namespace polydra::core {

/// Accepts connections on listening sockets, and goes on after a failure such as running out of
/// descriptors. It keeps one descriptor in reserve, so that a probe can be told of that.
/// Both callbacks run on its thread.
class Acceptor {
 public:
  /// `on_failure` gets the errno of each failed attempt. The listeners must be non-blocking.
  Acceptor(std::vector<Fd> listeners, std::function<void(Fd)> on_connection,
           std::function<void(int)> on_failure);

 private:
  void run(const std::stop_token& stop);
  Fd accept(int listener);

  const std::vector<Fd> listeners_;
  const std::function<void(Fd)> on_connection_;
  const std::function<void(int)> on_failure_;
  const Fd stop_;
  Fd reserve_;
  std::jthread thread_;
};

}  // namespace polydra::core
