#include "nvidia/hook/mounts.hpp"

namespace polydra::nvidia::hook {

std::string mount_id(const Descriptor& file) {
  const auto path = "/proc/self/fdinfo/" + std::to_string(file.get());
  const auto text = read_trusted(path);
  const auto words = split(text, " \t\n");
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == "mnt_id:") return std::string(words[i + 1]);
  }
  throw std::runtime_error(path + " has no mnt_id, so volumes cannot be told from the image");
}

Mount MountTable::find(const std::string& id) const {
  const auto start = text_.find("\n" + id + " ");
  if (start == std::string::npos) return {};
  auto line = std::string_view(text_).substr(start + 1);
  line = line.substr(0, line.find(" - "));
  const auto fields = split(line, " ");
  if (fields.size() < 6) return {};
  return {.parent_id = std::string(fields[1]),
          .source = std::string(fields[2]).append(fields[3]),
          .point = std::string(fields[4]),
          .is_writable = fields[5].starts_with("rw"),
          .is_shared = line.find(" shared:") != std::string_view::npos};
}

}  // namespace polydra::nvidia::hook
