#pragma once

#include <mutex>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <set>
#include <string>

#include "tpu/log_dirs.hpp"

namespace polydra::tpu {

/// The claims that Google's driver prepared. Its checkpoint is only ever read. Thread-safe.
class Takeover {
 public:
  Takeover(Host host, const LogDirs& log_dirs) : host_(host), log_dirs_(log_dirs) {}

  /// Throws std::runtime_error if the checkpoint is corrupt.
  void adopt(AdoptionSink out);

  [[nodiscard]] bool is_adopted(const std::string& holder) const;

  /// Does nothing unless the holder was adopted.
  void release(const std::string& holder);

 private:
  /// The checkpoint goes on listing a holder, so its release is recorded by a file of this name.
  [[nodiscard]] std::filesystem::path release_marker(const std::string& holder) const;
  void take(const std::string& holder);

  Host host_;
  const LogDirs& log_dirs_;
  mutable std::mutex mutex_;
  std::set<std::string> adopted_;
};

}  // namespace polydra::tpu
