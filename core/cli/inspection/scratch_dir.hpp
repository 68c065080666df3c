#pragma once

#include "core/base/files.hpp"

namespace polydra::core {

/// A new directory under TMPDIR, which is removed with all that it holds.
class ScratchDir {
 public:
  /// The directory's name starts with `prefix`.
  explicit ScratchDir(const std::string& prefix);
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  [[nodiscard]] fs::path operator/(const fs::path& entry) const { return path_ / entry; }

 private:
  fs::path path_;
};

}  // namespace polydra::core
