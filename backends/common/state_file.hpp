#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <optional>
#include <polydra/host.hpp>
#include <string>
#include <vector>

namespace polydra::common {

/// A file in the state directory that a backend keeps for its next start. It is written on another
/// thread, so that a stalled disk keeps no scan from reporting health. Not thread-safe.
class StateFile {
 public:
  /// `consequence` tells the operator what goes wrong while the file cannot be written.
  StateFile(Host host, const char* name, const char* consequence)
      : host_(host), path_(host.state_dir() / name), consequence_(consequence) {}

  /// Passes the content to `parse`, if the file exists. A file that cannot be read, or for which
  /// `parse` throws std::runtime_error, is ignored with a warning.
  void load(const std::function<void(const std::string&)>& parse);

  /// Stores changed content durably, or removes the file if the content is empty, and waits up to a
  /// second for that. If it is not done by then, this adds to `problems` and returns false, and the
  /// next call tries again. A read-only run writes nothing.
  bool store(std::string content, std::vector<std::string>& problems);

 private:
  bool finish_writing(std::chrono::seconds timeout, std::vector<std::string>& problems);

  Host host_;
  std::filesystem::path path_;
  const char* consequence_;
  /// Unset after a failed write, which may have left either content.
  std::optional<std::string> stored_ = "";
  std::future<std::string> writing_;
};

}  // namespace polydra::common
