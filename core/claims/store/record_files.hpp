#pragma once

#include <functional>

#include "core/base/guarded.hpp"
#include "core/claims/store/record.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {

/// Releases up to 0.1.1 left such files in place of erased records. They hold no record.
bool is_spare_record(std::string_view content);

/// A record together with the whole lines that its file holds, or should hold.
struct StoredRecord {
  Record record;
  std::string text;
};

/// What a directory of records held. Both members are keyed by the claim's UID.
struct StoredRecords {
  std::map<std::string, StoredRecord> records;
  /// The claims whose file had to be set aside.
  std::set<std::string> damaged;
};

/// The files that hold one driver's records: `<uid>.record` for each claim. The caller holds the
/// ledger's lock, except for `path_of`, `sync` and `sync_names`.
class RecordFiles {
 public:
  explicit RecordFiles(const DriverFiles& files)
      : directory_(files.records()), damaged_dir_(files.damaged()) {}

  [[nodiscard]] fs::path path_of(const std::string& uid) const;

  /// Reads every record, and sets damaged files aside. It also migrates what an earlier release
  /// has left, which may be running beside this one, and calls `before_writing` first if so.
  [[nodiscard]] StoredRecords load(const std::string& boot_id,
                                   const std::function<void()>& before_writing);

  void write(const std::string& uid, std::string_view text, Sync sync) const;
  /// Adds a line to the file that should hold `text`. A file that is missing or cut short is
  /// written anew.
  void append(const std::string& uid, const std::string& text, std::string_view line) const;
  void remove(const std::string& uid);

  /// Makes the file's content durable.
  void sync(const std::string& uid) const;
  /// Makes the creation and removal of files durable.
  void sync_names() const;

 private:
  using Paths = std::map<std::string, fs::path>;

  [[nodiscard]] fs::path named(const std::string& stem) const {
    return directory_ / (stem + ".record");
  }
  void migrate(Paths& misnamed, const std::vector<fs::path>& obsolete,
               const std::function<void()>& before_writing) const;

  const fs::path directory_;
  const fs::path damaged_dir_;
  /// The files of an earlier release that could not be renamed, by UID. They are used as they are.
  Guarded<Paths> misnamed_;
};

}  // namespace polydra::core
