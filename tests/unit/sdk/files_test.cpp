#include <sys/syscall.h>
#include <unistd.h>

#include <polydra/common/files.hpp>
#include <vector>

#include "unit/catch.hpp"

namespace {

thread_local std::vector<std::filesystem::path> synced_paths;

}  // namespace

// This takes the place of the C library's, to note what is synced.
extern "C" int fsync(int fd) {
  synced_paths.push_back(std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd)));
  return static_cast<int>(::syscall(SYS_fsync, fd));
}

namespace polydra::common {

TEST_CASE("a backend's file is synced with each directory entry that leads to it") {
  namespace fs = std::filesystem;
  std::string pattern = fs::temp_directory_path() / "polydra-XXXXXX";
  const auto root = fs::canonical(::mkdtemp(pattern.data()));
  const auto file = root / "a/b/slots.tsv";

  synced_paths.clear();
  replace_file(file, "content");
  REQUIRE(synced_paths.size() == 4);
  CHECK(synced_paths[0] == root);
  CHECK(synced_paths[1] == root / "a");
  CHECK(synced_paths[2].native().starts_with(file.native() + "."));
  CHECK(synced_paths[3] == root / "a/b");

  synced_paths.clear();
  remove_file(file);
  CHECK(synced_paths == std::vector{root / "a/b"});
  fs::remove_all(root);
}

}  // namespace polydra::common
