#pragma once

#include "core/backend/protocol/payloads.hpp"
#include "core/backend/supervisor/host_process.hpp"
#include "core/model/settings/backend_settings.hpp"

namespace polydra::core {

/// A backend's calls, each with its deadline, and one at a time unless it allows more.
/// After describe and open, for any thread.
class Backend {
 public:
  Backend(const fs::path& library, const Timeouts& timeouts, std::function<void()> on_change);

  /// Loads the library and checks what it says of itself.
  const Description& describe();
  enum class Access { full, read_only };
  void open(const Config& config, const BackendSettings& settings, Access access);
  void open(const OpenRequest& request);

  /// Fails, without harm to the backend, if another call keeps it waiting for too long.
  ScanResult scan(const ScanRequest& request);
  ClaimEdits edits(const ClaimDevices& holding);
  void prepare(const ClaimDevices& holding);
  void unprepare(const ClaimDevices& holding);
  std::vector<ClaimDevices> adopt();
  std::vector<Reading> telemetry(const std::vector<Usage>& usages);
  TextMap labels();
  std::int64_t affinity(const std::vector<std::string>& hardware_ids);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Description& description() const { return description_; }
  [[nodiscard]] bool offers(const std::string& call) const {
    return description_.calls.contains(call);
  }
  HostProcess& process() { return process_; }

 private:
  class Turn;
  std::string call(MessageKind kind, std::string payload = {});

  const std::string name_;
  const Timeouts timeouts_;
  Description description_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  bool busy_ = false;
  HostProcess process_;
};

}  // namespace polydra::core
