#pragma once

#include <optional>

#include "nvidia/hook/mounts.hpp"

namespace polydra::nvidia::hook {

/// The container's root filesystem without its volumes. Nothing in it is trusted, so the kernel is
/// given one name at a time and follows no link. Paths are resolved as the container will resolve
/// them, and one that leads into another mount throws `Skipped`.
class Image {
 public:
  static constexpr std::size_t most_names = 512;

  /// Moves this process to a mount namespace of its own if the runtime has already made the root
  /// read-only, as `is_read_only` says that it may.
  Image(const Descriptor& root, bool is_read_only, const MountTable& mounts);

  /// Opens a regular file for reading. Anything else counts as missing, and is never opened.
  [[nodiscard]] Descriptor open(const std::string& path) const;

  /// Reads up to `most` bytes of a regular file.
  [[nodiscard]] std::optional<std::string> read(const std::string& path, std::size_t most) const;

  struct Name {
    std::string text;
    bool is_regular_file;
  };
  /// Lists up to `most_names` names.
  [[nodiscard]] std::vector<Name> list(const std::string& directory) const;

  /// Puts a new file in place of whatever has the name, so that no link of either kind is written
  /// through. Creates the directories.
  void replace(const std::string& path, std::string_view content) const;

 private:
  enum class Missing { accept, create_directory };
  [[nodiscard]] Descriptor resolve(const std::string& path, Missing missing) const;
  [[nodiscard]] Descriptor child(const Descriptor& directory, const std::string& name,
                                 const std::string& path, Missing missing) const;

  Descriptor root_;
  std::string mount_;
};

}  // namespace polydra::nvidia::hook
