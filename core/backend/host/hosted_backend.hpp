#pragma once

#include <polydra/backend.h>

#include "core/backend/host/services.hpp"
#include "core/base/files.hpp"

namespace polydra::core {

/// Loads a backend for the rest of this process's life, and returns a full-size copy of its table.
/// Throws, saying why, if the file is not a backend that this release can run.
dra_backend load_backend(const fs::path& file);

/// Turns the agent's calls into the ABI's. The agent orders them as the ABI demands.
class HostedBackend {
 public:
  HostedBackend(fs::path file, Channel& channel, ChangeWatch& changes)
      : file_(std::move(file)), channel_(channel), changes_(changes) {}

  /// The result's payload. Throws with the backend's reason.
  std::string answer(const Message& call);
  void close();

 private:
  Description describe();
  void open(OpenRequest request);
  ScanResult scan(ScanRequest request);
  ClaimEdits edits(const ClaimDevices& holding);
  void change_hardware(const char* name, decltype(dra_backend::prepare) slot, const Message& call);
  std::vector<Reading> telemetry(const std::vector<Usage>& usages);
  std::int64_t affinity(const std::vector<std::string>& hardware_ids);

  /// Does nothing if the backend does not offer the call.
  template <class Slot, class... Args>
  void invoke(const char* name, Slot slot, Args... args);
  template <class Result, class Slot, class... Args>
  Result collect(const char* name, Slot slot, Args... args);

  fs::path file_;
  Channel& channel_;
  ChangeWatch& changes_;
  dra_backend table_{};
  /// The minor version of the ABI that the agent understands.
  std::uint32_t abi_minor_ = 0;
  std::optional<HostServices> services_;
  void* self_ = nullptr;
  bool opened_ = false;
};

}  // namespace polydra::core
