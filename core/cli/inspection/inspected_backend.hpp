#pragma once

#include <memory>

#include "core/backend/supervisor/backend.hpp"

namespace polydra::core {

/// A backend's process, started for a command. What it prints is logged when it ends, and so can
/// neither spoil the command's output nor reach the terminal raw.
class InspectedBackend {
 public:
  /// Throws if the file is not trustworthy.
  InspectedBackend(const fs::path& file, const Timeouts& timeouts);
  ~InspectedBackend();

  Backend& operator*() const { return *backend_; }
  Backend* operator->() const { return backend_.get(); }

 private:
  Fd printed_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace polydra::core
