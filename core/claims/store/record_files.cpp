#include "core/claims/store/record_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>

#include "core/base/disk_wait.hpp"
#include "core/base/error.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {
namespace {

// A process cannot be killed in the middle of a write to one page.
constexpr std::size_t record_block = 4 * kib;
constexpr std::size_t most_spares = 64;

const std::string& spare_line() {
  static const auto line =
      add_checksum(fmt::format(R"({{"format":{},"spare":true}})", state_format));
  return line;
}

// With no newline, so it reads as a line that was never finished.
std::string padded(std::string_view text) {
  std::string block(std::max(text.size(), record_block), ' ');
  text.copy(block.data(), text.size());
  return block;
}

/// Nothing unless it is a file of that size.
Fd open_sized(const fs::path& path, std::size_t size) {
  Fd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  const bool fits = file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                    status.st_size == static_cast<off_t>(size);
  return fits ? std::move(file) : Fd();
}

/// Nothing if that cannot be done, as on a full disk that copies on write.
Fd overwrite_block(const fs::path& path, std::string_view text) {
  const DiskWait waiting("write", path.native());
  auto file = open_sized(path, record_block);
  const auto block = padded(text);
  const bool written =
      file && ::pwrite(file.get(), block.data(), block.size(), 0) == std::ssize(block);
  return written ? std::move(file) : Fd();
}

}  // namespace

bool is_spare_record(std::string_view content) { return content.starts_with(spare_line()); }

// At random, so that a record that is restored from memory takes no other's place.
fs::path RecordFiles::unused_path() const {
  thread_local std::mt19937_64 generator(std::random_device{}());
  return directory_ / fmt::format("{:016x}.record", generator());
}

void RecordFiles::read_all(const std::function<void(const fs::path&, const std::string&)>& visit) {
  const DiskWait waiting("read", directory_.native());
  spares_.clear();
  ++namings_;  // Another agent may have died between making a file and syncing the directory.
  for (const auto& name : list_directory(directory_)) {
    const auto path = directory_ / name;
    std::error_code read_only;
    if (name.ends_with(".tmp")) fs::remove(path, read_only);
    const auto content = name.ends_with(".record") ? read_state_bytes(path) : std::nullopt;
    if (!content) continue;
    if (is_spare_record(*content)) {
      spares_.push_back(path);
    } else {
      visit(path, *content);
    }
  }
}

std::pair<fs::path, PendingSync> RecordFiles::add(std::string_view text) {
  while (text.size() <= record_block && !spares_.empty()) {
    const auto path = std::move(spares_.back());
    spares_.pop_back();
    if (auto file = overwrite_block(path, text)) return {path, sync_of(std::move(file), path)};
    remove_file(path);
  }
  const auto path = unused_path();
  auto file = replace_file(path, padded(text), Sync::no);
  ++namings_;
  return {path, sync_of(std::move(file), path)};
}

void RecordFiles::replace(const fs::path& path, std::string_view text) {
  replace_file(path, padded(text), Sync::yes);
}

void RecordFiles::append(const fs::path& path, const std::string& text, std::string_view line) {
  if (const auto file = open_sized(path, std::max(text.size(), record_block))) {
    write_at(file, line, text.size(), path);
  } else {
    replace(path, text + std::string(line));
  }
}

PendingSync RecordFiles::sync_of(const fs::path& path) {
  Fd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file) throw SystemError("sync", path.native());
  return sync_of(std::move(file), path);
}

RecordFiles::Vacated RecordFiles::vacate(const fs::path& path, Reuse reuse) {
  const bool is_wanted = reuse == Reuse::yes && spares_.size() < most_spares;
  if (auto file = is_wanted ? overwrite_block(path, spare_line()) : Fd()) {
    spares_.push_back(path);
    return {sync_of(std::move(file), path), true};
  }
  // Its blocks are freed at the last close, which some disks take as long over as a sync.
  const auto held = std::make_shared<Fd>(::open(path.c_str(), O_PATH | O_CLOEXEC));
  remove_file(path);
  ++namings_;
  return {[this, held] {
    if (stamp_of(directory_)) sync_names();
  }};
}

PendingSync RecordFiles::sync_of(Fd file, const fs::path& path) {
  return [this, file = std::make_shared<Fd>(std::move(file)), path] {
    sync_data(*file, path);
    sync_names();
  };
}

// One sync serves all the files that were made before it began.
void RecordFiles::sync_names() {
  const auto namings = namings_.load();
  if (synced_namings_ >= namings) return;
  sync_directory(directory_);
  synced_namings_ = namings;
}

}  // namespace polydra::core
