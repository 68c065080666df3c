// Several calls may be in flight when a backend crashes, and only its process can tell which did.
#pragma once

#include "core/backend/protocol.hpp"

namespace polydra::core {

/// From now on, a thread that crashes within a CallInProgress tells the agent which call it was in.
/// The channel must last as long as the process.
void report_crashes_to(Channel& channel);

class CallInProgress {
 public:
  explicit CallInProgress(std::uint64_t id);
  CallInProgress(const CallInProgress&) = delete;
  CallInProgress& operator=(const CallInProgress&) = delete;
  ~CallInProgress();
};

}  // namespace polydra::core
