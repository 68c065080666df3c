#pragma once

#include <mutex>

#include "core/base/files.hpp"

namespace polydra::core {

/// Service managers set a low soft limit for the sake of programs that use select().
void raise_descriptor_limit();

/// Whether the process can still open a file or accept a connection. It is thread-safe.
class DescriptorCheck {
 public:
  /// Tries now. A restart helps once every try for 20 s has failed.
  std::optional<Stall> stall();

 private:
  std::mutex mutex_;
  TimePoint exhausted_since_ = never;
};

}  // namespace polydra::core
