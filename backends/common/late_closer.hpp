#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "common/files.hpp"

namespace polydra::common {

/// Closes descriptors on a thread of its own. What was removed has its blocks freed at the last
/// close, which on some disks takes as long as a sync.
class LateCloser {
 public:
  /// From any thread.
  void close(Descriptor descriptor);

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any given_;
  std::vector<Descriptor> waiting_;
  std::jthread thread_;
};

}  // namespace polydra::common
