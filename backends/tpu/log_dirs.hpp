#pragma once

#include <filesystem>
#include <polydra/common/files.hpp>
#include <string>

namespace polydra::tpu {

/// A directory per holder for libtpu's logs. They usually lie in /tmp, where anyone can plant a
/// link that the runtime would then mount into a container, so nothing found there is trusted.
/// Calls are repeatable and thread-safe, and throw std::runtime_error.
class LogDirs {
 public:
  explicit LogDirs(std::filesystem::path parent);

  [[nodiscard]] std::filesystem::path path_of(const std::string& holder) const;
  void create(const std::string& holder) const;
  void remove(const std::string& holder) const;

 private:
  std::filesystem::path parent_;
  common::Descriptor in_use_;
};

}  // namespace polydra::tpu
