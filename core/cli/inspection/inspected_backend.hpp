#pragma once

#include <memory>

#include "core/backend/supervisor/backend.hpp"

namespace polydra::core {

/// A backend's process, started for a command. Its output is captured and logged when it ends, so
/// that it neither mixes with the command's output nor reaches the terminal unescaped.
class InspectedBackend {
 public:
  /// Throws if another user could have changed the file.
  InspectedBackend(const fs::path& file, const Timeouts& timeouts);
  ~InspectedBackend();

  Backend& operator*() const { return *backend_; }
  Backend* operator->() const { return backend_.get(); }

 private:
  Fd captured_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace polydra::core
