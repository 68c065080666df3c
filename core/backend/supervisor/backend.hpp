#pragma once

#include "core/backend/backend_api.hpp"
#include "core/backend/supervisor/host_process.hpp"
#include "core/model/settings/backend_settings.hpp"

namespace polydra::core {

/// A backend's calls, each with its deadline, and one at a time unless it allows more.
/// It is thread-safe once describe and open have returned.
class Backend final : public BackendApi {
 public:
  Backend(const fs::path& library, const Timeouts& timeouts, std::function<void()> on_change);

  /// Loads the library and checks what it says of itself.
  const Description& describe();
  /// Like describe, but from now on the backend sees the host of an agent with ABI 1.0.
  const Description& describe_for_abi_1_0();
  enum class Access { full, read_only };
  void open(const Config& config, const BackendSettings& settings, Access access);
  void open(const OpenRequest& request);

  /// Fails, without harm to the backend, if another call keeps it waiting for too long.
  ScanResult scan(const ScanRequest& request);
  ClaimEdits edits(const ClaimDevices& devices) override;
  void prepare(const ClaimDevices& devices) override;
  void unprepare(const ClaimDevices& devices) override;
  std::vector<ClaimDevices> adopt() override;
  std::vector<Reading> telemetry(const std::vector<Usage>& usages) override;
  TextMap labels() override;
  std::int64_t affinity(const std::vector<std::string>& hardware_ids) override;
  void reset(const ClaimDevices& devices);
  std::vector<Diagnosis> diagnose();

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] const Description& description() const override { return description_; }
  std::optional<std::string> exit_reason() override { return process_.exit_reason(); }
  std::set<MessageKind> suspects() override { return process_.suspects(); }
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
