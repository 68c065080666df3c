#pragma once

#include <condition_variable>
#include <mutex>
#include <polydra/host.hpp>
#include <thread>

#include "common/state_file.hpp"
#include "tt/fabric/wiring.hpp"

namespace polydra::tt {

/// Keeps the fabric agent's last good answer, also across restarts: cables do not move because the
/// agent is away. A read-only run gets the cached answer and asks nobody.
class FabricWatcher {
 public:
  /// Loads the module, throwing if it cannot, and waits a moment for a first answer.
  FabricWatcher(Host host, std::string address);

  /// Returns the wiring and stores the answer on disk. Adds to `problems` why the answer may be out
  /// of date. Not thread-safe.
  Wirings wirings(std::vector<std::string>& problems);

  /// Drops the answer, which is wrong once a chip has been replaced.
  void forget();

 private:
  void run(const std::stop_token& stop);
  void take(const std::string& answer);
  void report_failure(const std::string& cause);

  const Host host_;
  const std::string address_;
  common::StateFile cache_file_;
  const FabricModule& module_;

  std::mutex mutex_;
  std::condition_variable updated_;
  std::string answer_;
  Wirings wirings_;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace polydra::tt
