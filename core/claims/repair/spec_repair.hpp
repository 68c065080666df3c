#pragma once

#include "core/base/clock.hpp"
#include "core/base/log.hpp"
#include "core/claims/context.hpp"

namespace polydra::core {

/// Keeps prepared claims' specs true to the live machine. The kubelet does not prepare again when a
/// container restarts, so no one else would notice a deleted spec or a renumbered device.
class SpecRepair {
 public:
  explicit SpecRepair(const ClaimContext& context) : context_(context) {}

  /// Notes that this entry of the spec directory has changed, or with an empty name that any spec
  /// may be out of date. Returns whether that calls for a step. It is thread-safe.
  bool note_change(const std::string& name);
  /// Like note_change, for an entry of the directory of metadata files.
  void note_metadata_change(const std::string& name);
  /// Returns when to look again. For one thread at a time.
  TimePoint step(TimePoint now);

 private:
  /// Returns false if it should be tried again.
  bool repair(const std::string& uid, std::vector<std::string>& problems);
  void rewrite(BackendApi& backend, const Record& record);
  void remove_stray_metadata();

  const ClaimContext& context_;
  TimePoint next_full_check_{};
  Backoff retry_{100ms, 10s};
  log::WarningDeduper warnings_;
  std::set<std::string> suspect_;

  std::mutex mutex_;
  bool all_wanted_ = true;
  std::set<std::string> touched_;
  std::set<std::string> touched_metadata_;
  std::set<std::string> adopted_files_;
};

}  // namespace polydra::core
