#pragma once

#include <ctime>

#include "core/base/degradation.hpp"
#include "core/devices/driver_context.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

// Builds node labels, and the feature file that passes them to Node Feature Discovery.

/// Returns the labels under polydra.dev that every backend with devices gets.
TextMap common_labels(const std::string& backend, const Snapshot& snapshot);

/// Sanitizes the values, and drops each label with an invalid key, adding a problem for it.
TextMap valid_labels(const TextMap& labels, std::vector<std::string>& problems);

std::string render_feature_file(const TextMap& labels, std::time_t expiry);

/// Keeps one backend's feature file current. Left to itself, the file expires.
class Labeller {
 public:
  explicit Labeller(const DriverContext& context);

  /// Only the leader is active.
  void set_active(bool active);
  void wake() { worker_.wake(); }

 private:
  TimePoint step();
  TextMap current_labels(const Snapshot& snapshot, BackendApi& backend);

  const DriverContext& context_;
  std::atomic<bool> active_ = false;

  // Only the worker uses these.
  fs::path file_;
  TextMap written_;
  std::optional<FileStamp> stamp_;
  TimePoint renew_at_{};
  log::WarningDeduper warnings_;
  Degradation unwritten_{"the writing of node labels for " + context_.driver};
  Worker worker_;
};

}  // namespace polydra::core
