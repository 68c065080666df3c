#include "core/cli/trial/recording_backend.hpp"

#include "core/base/finding.hpp"

namespace polydra::core {

RecordingBackend::RecordingBackend(const fs::path& file, const Timeouts& timeouts,
                                   CallObserver observer)
    : observer_(std::move(observer)), backend_(file, timeouts) {
  if (!observer_) return;
  backend_->process().divert_log(
      [this](log::Level level, const std::string& message) { keep(level, message); });
}

// A backend that logs without end must not exhaust memory.
void RecordingBackend::keep(log::Level level, const std::string& message) {
  constexpr std::size_t most_lines = 1000;
  const std::lock_guard lock(log_mutex_);
  if (log_.size() < most_lines) {
    log_.push_back({level, message});
  } else if (log_.size() == most_lines) {
    log_.push_back({log::Level::warning, "(the later lines of this call are left out)"});
  }
}

void RecordingBackend::record(RecordedCall call, const std::function<void(RecordedCall&)>& work) {
  const auto began = Clock::now();
  // Log lines and answers share one socket, so a call's lines have all come when it ends.
  const auto observe = [&] {
    call.duration = Clock::now() - began;
    std::unique_lock lock(log_mutex_);
    call.log = std::exchange(log_, {});
    lock.unlock();
    if (observer_) observer_(call);
  };
  try {
    work(call);
  } catch (const Error& error) {
    call.failure = error.what();
    observe();
    throw;
  }
  observe();
}

ClaimEdits RecordingBackend::edits(const ClaimDevices& devices) {
  ClaimEdits edits;
  record({"edits", devices}, [&](RecordedCall&) { edits = backend_->edits(devices); });
  return edits;
}

void RecordingBackend::prepare(const ClaimDevices& devices) {
  record({"prepare", devices}, [&](RecordedCall&) { backend_->prepare(devices); });
}

void RecordingBackend::unprepare(const ClaimDevices& devices) {
  record({"unprepare", devices}, [&](RecordedCall&) { backend_->unprepare(devices); });
}

std::vector<ClaimDevices> RecordingBackend::adopt() {
  std::vector<ClaimDevices> holders;
  record({"adopt"}, [&](RecordedCall& call) {
    holders = backend_->adopt();
    call.summary = counted(holders.size(), "holder");
  });
  return holders;
}

std::int64_t RecordingBackend::affinity(const std::vector<std::string>& hardware_ids) {
  std::int64_t score = 0;
  record({.name = "affinity", .summary = join(hardware_ids)}, [&](RecordedCall& call) {
    score = backend_->affinity(hardware_ids);
    call.summary += fmt::format(": {}", score);
  });
  return score;
}

}  // namespace polydra::core
