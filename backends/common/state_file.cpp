#include "common/state_file.hpp"

#include <system_error>

#include "common/files.hpp"

namespace polydra::common {

using namespace std::chrono_literals;

std::optional<std::string> StateFile::store(std::string content) {
  if (writing_.valid()) {
    auto cause = finish_writing(0s);
    if (writing_.valid()) return cause;
  }
  if (content == stored_) return std::nullopt;
  stored_.reset();
  writing_ = std::async(std::launch::async, [path = path_, content = std::move(content)] {
    if (content.empty()) {
      remove_file(path);
    } else {
      replace_file(path, content);
    }
    return content;
  });
  return finish_writing(1s);
}

std::optional<std::string> StateFile::finish_writing(std::chrono::seconds timeout) {
  if (writing_.wait_for(timeout) != std::future_status::ready)
    return "the disk has not yet taken " + path_.string();
  try {
    stored_ = writing_.get();
    return std::nullopt;
  } catch (const std::system_error& error) {
    return error.what();
  }
}

}  // namespace polydra::common
