#pragma once

#include "core/cli/inspection/inspected_backend.hpp"

namespace polydra::core {

struct LogLine {
  log::Level level = log::Level::info;
  std::string message{};
};

/// One call to a backend, once it has ended.
struct RecordedCall {
  std::string name;
  /// What the backend was given, if the call takes a claim.
  std::optional<ClaimDevices> claim{};
  /// What a call without a claim was given or has answered.
  std::string summary{};
  /// What the agent would warn of.
  std::vector<std::string> problems{};
  std::optional<std::string> failure{};
  Duration duration{};
  /// What the backend has logged since the call before.
  std::vector<LogLine> log{};
};

/// Must not throw, or it could keep a device from being unprepared.
using CallObserver = std::function<void(const RecordedCall&)>;

/// A backend's process, whose calls for claims are shown to an observer. It is for one thread.
class RecordingBackend final : public BackendApi {
 public:
  /// Without an observer, the backend logs as it does in any command.
  RecordingBackend(const fs::path& file, const Timeouts& timeouts, CallObserver observer);

  /// For calls that BackendApi lacks. `work` makes the call, and may add to its record.
  void record(RecordedCall call, const std::function<void(RecordedCall&)>& work);
  [[nodiscard]] Backend& unrecorded() const { return *backend_; }

  ClaimEdits edits(const ClaimDevices& devices) override;
  void prepare(const ClaimDevices& devices) override;
  void unprepare(const ClaimDevices& devices) override;
  std::vector<ClaimDevices> adopt() override;

  std::vector<Reading> telemetry(const std::vector<Usage>& usages) override {
    return backend_->telemetry(usages);
  }
  TextMap labels() override { return backend_->labels(); }
  std::int64_t affinity(const std::vector<std::string>& hardware_ids) override;
  [[nodiscard]] const std::string& name() const override { return backend_->name(); }
  [[nodiscard]] const Description& description() const override { return backend_->description(); }
  std::optional<std::string> exit_reason() override { return backend_->exit_reason(); }
  std::set<MessageKind> suspects() override { return backend_->suspects(); }

 private:
  void keep(log::Level level, const std::string& message);

  const CallObserver observer_;
  std::mutex log_mutex_;
  std::vector<LogLine> log_;
  /// This is last, because its thread calls `keep` until the process is gone.
  InspectedBackend backend_;
};

}  // namespace polydra::core
