#include "common/state_file.hpp"

#include <fmt/core.h>

#include <system_error>

#include "common/files.hpp"
#include "common/threads.hpp"

namespace polydra::common {

using namespace std::chrono_literals;

void StateFile::load(const std::function<void(const std::string&)>& parse) {
  try {
    if (auto content = read_file(path_)) {
      parse(*content);
      stored_ = std::move(content);
    }
  } catch (const std::runtime_error& error) {
    host_.warn(fmt::format("ignoring {}: {}; the backend will rebuild the file", path_.string(),
                           error.what()));
  }
}

bool StateFile::store(std::string content, std::vector<std::string>& problems) {
  if (writing_.valid()) {
    // An earlier write that has failed by now is not reported, since this one replaces it.
    std::vector<std::string> earlier;
    if (!finish_writing(0s, earlier) && writing_.valid()) {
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
  return finish_writing(1s, problems);
}

bool StateFile::finish_writing(std::chrono::seconds timeout, std::vector<std::string>& problems) {
  auto cause = "the disk has not yet taken " + path_.string();
  try {
    if (writing_.wait_for(timeout) == std::future_status::ready) {
      stored_ = writing_.get();
      return true;
    }
  } catch (const std::system_error& error) {
    cause = error.what();
  }
  problems.push_back(fmt::format("{}; until state_dir is writable, {}", cause, consequence_));
  return false;
}

}  // namespace polydra::common
