#include "core/claims/store/record_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {
namespace {

Fd open_record(const fs::path& path) {
  return Fd(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

void rename_record(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) throw SystemError("rename", from.native());
}

}  // namespace

bool is_spare_record(std::string_view content) {
  return content.starts_with(add_checksum(R"({"format":1,"spare":true})"));
}

fs::path RecordFiles::path_of(const std::string& uid) const {
  const auto misnamed = misnamed_.get();
  return misnamed.contains(uid) ? misnamed.at(uid) : named(uid);
}

StoredRecords RecordFiles::load(const std::string& boot_id,
                                const std::function<void()>& before_writing) {
  const DiskWait waiting("read", directory_.native());
  StoredRecords stored;
  Paths paths;
  std::vector<fs::path> obsolete;
  for (const auto& name : list_directory(directory_)) {
    auto path = directory_ / name;
    std::error_code read_only;
    if (name.ends_with(".tmp")) fs::remove(path, read_only);
    const auto content = name.ends_with(".record") ? read_state_bytes(path) : std::nullopt;
    if (!content) continue;
    if (is_spare_record(*content)) {
      obsolete.push_back(path);
      continue;
    }
    auto [record, length, damage] = parse_record(*content, boot_id);
    const auto uid = record ? record->claim.uid : path.stem().string();
    auto text = content->substr(0, length);
    if (damage) {
      set_aside(path, damaged_dir_, *damage);
      stored.damaged.insert(uid);
      text = record_line(record.value_or(Record()));
    }
    if (!record) continue;
    // An earlier release leaves two files for a claim that it released and prepared again, if the
    // power fails before the first is erased.
    if (paths.contains(uid)) {
      obsolete.push_back(path);
      if (stored.records.at(uid).record.phase != Phase::released) continue;
      obsolete.back() = paths.at(uid);
    }
    stored.records[uid] = {*record, std::move(text)};
    paths[uid] = path;
  }
  std::erase_if(paths, [&](const auto& file) {
    return file.second == named(file.first) || !path_exists(file.second);
  });
  try {
    migrate(paths, obsolete, before_writing);
  } catch (const Error& error) {
    log::warn("the record files of an earlier release are left as they are: {}", error.what());
  }
  misnamed_.set(std::move(paths));
  return stored;
}

// Releases up to 0.1.1 name files at random and reuse them, so one claim's file may have the name
// of another. Each file therefore first steps aside, to a name that is no UID. Every release reads
// all `*.record` files, so a crash between the steps loses nothing.
void RecordFiles::migrate(Paths& misnamed, const std::vector<fs::path>& obsolete,
                          const std::function<void()>& before_writing) const {
  if (misnamed.empty() && obsolete.empty()) return;
  before_writing();
  for (const auto& path : obsolete) remove_file(path);
  for (auto& [uid, path] : misnamed) {
    const auto aside = named(fmt::format("{}.{:x}", uid, std::random_device()()));
    rename_record(path, aside);
    path = aside;
  }
  for (auto file = misnamed.begin(); file != misnamed.end(); file = misnamed.erase(file))
    rename_record(file->second, named(file->first));
  sync_names();
}

void RecordFiles::write(const std::string& uid, std::string_view text, Sync sync) const {
  replace_file(path_of(uid), text, sync);
}

void RecordFiles::append(const std::string& uid, const std::string& text,
                         std::string_view line) const {
  const auto path = path_of(uid);
  const auto file = open_record(path);
  struct stat status {};
  if (file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
      status.st_size >= std::ssize(text)) {
    // Whatever follows the last whole line is a torn write, or an earlier release's padding.
    write_at(file, line, text.size(), path);
  } else {
    write(uid, text + std::string(line), Sync::yes);
  }
}

void RecordFiles::remove(const std::string& uid) {
  remove_file(path_of(uid));
  auto misnamed = misnamed_.get();
  if (misnamed.erase(uid) > 0) misnamed_.set(std::move(misnamed));
}

void RecordFiles::sync(const std::string& uid) const {
  const auto path = path_of(uid);
  const auto file = open_record(path);
  if (!file) throw SystemError("sync", path.native());
  sync_data(file, path);
}

void RecordFiles::sync_names() const {
  if (path_exists(directory_)) sync_directory(directory_);
}

}  // namespace polydra::core
