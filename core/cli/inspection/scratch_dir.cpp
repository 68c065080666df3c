#include "core/cli/inspection/scratch_dir.hpp"

#include "core/base/error.hpp"
#include "core/base/process.hpp"

namespace polydra::core {

ScratchDir::ScratchDir(const std::string& prefix) {
  // A container's root file system is often read-only, but its /dev/shm is writable.
  for (const auto& parent : {environment_variable("TMPDIR").value_or("/tmp"), {"/dev/shm"}}) {
    auto name = (fs::absolute(parent) / (prefix + "-XXXXXX")).string();
    if (::mkdtemp(name.data()) == nullptr) continue;
    path_ = name;
    return;
  }
  throw Error("cannot create a scratch directory; set TMPDIR to a directory that you can write");
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace polydra::core
