#pragma once

#include <cstdlib>

#include "core/base/files.hpp"
#include "core/base/log.hpp"

namespace polydra::core {

/// Also silences the log, since tests that have files provoke warnings about them.
struct TemporaryDir {
  TemporaryDir() {
    log::set_level(log::Level::error);
    std::string pattern = fs::temp_directory_path() / "polydra-XXXXXX";
    path = ::mkdtemp(pattern.data());
  }
  TemporaryDir(const TemporaryDir&) = delete;
  TemporaryDir& operator=(const TemporaryDir&) = delete;
  ~TemporaryDir() { fs::remove_all(path); }

  fs::path path;
};

}  // namespace polydra::core
