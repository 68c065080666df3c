#pragma once

#include <condition_variable>
#include <mutex>
#include <polydra/common/state_file.hpp>
#include <polydra/host.hpp>
#include <thread>

#include "tt/fabric/topology.hpp"

namespace polydra::tt {

/// One of the fabric manager's two services.
struct FabricService {
  const char* name = nullptr;     ///< "fabric agent"
  const char* setting = nullptr;  ///< The one that gives the address.
  const char* cache_file = nullptr;
  std::string address;
  std::chrono::seconds time_between_calls{};
  /// Makes one call, and throws if the service is away.
  std::function<void(const std::stop_token&, const OnAnswer&)> call;
  /// Throws, saying why, if the answer is of no use.
  OnAnswer check;
};

/// Keeps a service's last good answer, also across restarts: cables do not move because the service
/// is away. A read-only run gets the cached answer and asks nobody.
class FabricWatcher {
 public:
  struct Answer {
    std::string bytes;     ///< Empty if there is none.
    bool current = false;  ///< Whether the service has given it, and has not failed since.
  };

  /// Waits a moment for a first answer.
  FabricWatcher(Host host, FabricService service);

  /// Returns the answer and stores it on disk. Adds to `problems` why it may be out of date. Not
  /// thread-safe.
  Answer latest(std::vector<std::string>& problems);

  /// Drops the answer, which is wrong once a chip has been replaced.
  void forget();

 private:
  void run(const std::stop_token& stop);
  void take(const std::string& answer);
  void report_failure(const std::string& cause);

  const Host host_;
  const FabricService service_;
  common::StateFile cache_file_;

  std::mutex mutex_;
  std::condition_variable updated_;
  Answer answer_;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace polydra::tt
