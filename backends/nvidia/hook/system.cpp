#include "nvidia/hook/system.hpp"

#include <algorithm>
#include <cstring>

namespace polydra::nvidia::hook {

std::string errno_message(const char* action, const std::string& path) {
  const char* cause = std::strerror(errno);
  return std::string("cannot ") + action + " " + path + ": " + cause;
}

std::string path_of(const Descriptor& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

std::string read_start(const Descriptor& file, std::size_t most, const std::string& path) {
  std::string content;
  std::array<char, 16384> buffer{};
  while (content.size() < most) {
    const auto count =
        ::read(file.get(), buffer.data(), std::min(buffer.size(), most - content.size()));
    if (count < 0) throw std::runtime_error(errno_message("read", path));
    if (count == 0) break;
    content.append(buffer.data(), count);
  }
  return content;
}

std::string read_trusted(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY));
  if (!file) throw std::runtime_error(errno_message("read", path));
  return read_start(file, std::size_t{64} << 20, path);
}

bool write_whole(const Descriptor& file, std::string_view content) {
  while (!content.empty()) {
    const auto count = ::write(file.get(), content.data(), content.size());
    if (count < 0) return false;
    content.remove_prefix(count);
  }
  return true;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const auto part = text.substr(0, text.find_first_of(separators));
    if (!part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return parts;
}

}  // namespace polydra::nvidia::hook
