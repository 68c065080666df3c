#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>
#include <polydra/common/files.hpp>
#include <polydra/common/threads.hpp>
#include <polydra/host.hpp>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace polydra::common {

/// A file in the state directory that a backend keeps for its next start. It is written on another
/// thread, so that a stalled disk keeps no scan from reporting health. Not thread-safe.
class StateFile {
 public:
  /// `consequence` tells the operator what goes wrong while the file cannot be written.
  StateFile(Host host, const std::string& name, std::string consequence)
      : host_(host), path_(host.state_dir() / name), consequence_(std::move(consequence)) {}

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
  std::string consequence_;
  /// Unset after a failed write, which may have left either content.
  std::optional<std::string> stored_ = "";
  std::future<std::string> writing_;
};

inline void StateFile::load(const std::function<void(const std::string&)>& parse) {
  try {
    if (auto content = read_file(path_)) {
      parse(*content);
      stored_ = std::move(content);
    }
  } catch (const std::runtime_error& error) {
    host_.warn("ignoring " + path_.string() + ": " + error.what() +
               "; the backend will rebuild the file");
  }
}

inline bool StateFile::store(std::string content, std::vector<std::string>& problems) {
  if (writing_.valid()) {
    // An earlier write that has failed by now is not reported, since this one replaces it.
    std::vector<std::string> earlier;
    if (!finish_writing(std::chrono::seconds(0), earlier) && writing_.valid()) {
      problems.push_back(earlier.front());
      return false;
    }
  }
  if (host_.read_only() || content == stored_) return true;
  stored_.reset();
  writing_ = std::async(std::launch::async, [path = path_, content = std::move(content)] {
    name_thread("state-writer");
    content.empty() ? remove_file(path) : replace_file(path, content);
    return content;
  });
  return finish_writing(std::chrono::seconds(1), problems);
}

inline bool StateFile::finish_writing(std::chrono::seconds timeout,
                                      std::vector<std::string>& problems) {
  auto cause = "the disk has not yet taken " + path_.string();
  try {
    if (writing_.wait_for(timeout) == std::future_status::ready) {
      stored_ = writing_.get();
      return true;
    }
  } catch (const std::system_error& error) {
    cause = error.what();
  }
  problems.push_back(cause + "; until state_dir is writable, " + consequence_);
  return false;
}

}  // namespace polydra::common
