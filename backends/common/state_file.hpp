#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <string>

namespace polydra::common {

/// A file that a backend keeps for its next start. It is written on another thread, so that a
/// stalled disk keeps no scan from reporting health. For one thread at a time.
class StateFile {
 public:
  explicit StateFile(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Notes what was loaded from the file, which then needs no writing.
  void assume(std::string content) { stored_ = std::move(content); }

  /// Stores the content durably, or removes the file if it is empty, waiting up to a second.
  /// Returns the cause if that is not done yet; the next call then tries again.
  [[nodiscard]] std::optional<std::string> store(std::string content);

 private:
  std::optional<std::string> finish_writing(std::chrono::seconds timeout);

  std::filesystem::path path_;
  /// Nothing after a failure, which may have left either content.
  std::optional<std::string> stored_ = "";
  std::future<std::string> writing_;
};

}  // namespace polydra::common
