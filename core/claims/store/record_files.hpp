#pragma once

#include <atomic>
#include <functional>

#include "core/base/files.hpp"

namespace polydra::core {

/// Makes a change durable. It is apart from the change so that it can wait for the disk without the
/// ledger's lock.
using PendingSync = std::function<void()>;

enum class Reuse { no, yes };

/// Whether this is the content of a file that holds no record, and waits for the next.
bool is_spare_record(std::string_view content);

/// The files that hold one driver's records. Each is padded to a block and used again for a later
/// record, because a sync is much shorter if it allocates nothing and changes no directory.
/// The caller holds the ledger's lock, except while it runs a PendingSync.
class RecordFiles {
 public:
  explicit RecordFiles(fs::path directory) : directory_(std::move(directory)) {}

  [[nodiscard]] fs::path unused_path() const;

  /// Visits each file but the spares, which it notes. The content is empty if it is unreadable.
  void read_all(const std::function<void(const fs::path&, const std::string& content)>& visit);

  std::pair<fs::path, PendingSync> add(std::string_view text);
  /// Durably.
  static void replace(const fs::path& path, std::string_view text);
  /// Adds a line to the file that should hold `text`, and mends it if it does not.
  static void append(const fs::path& path, const std::string& text, std::string_view line);
  PendingSync sync_of(const fs::path& path);

  struct Vacated {
    PendingSync sync;
    /// Otherwise it was removed.
    bool is_spare = false;
  };
  Vacated vacate(const fs::path& path, Reuse reuse = Reuse::yes);

 private:
  PendingSync sync_of(Fd file, const fs::path& path);
  void sync_names();

  const fs::path directory_;
  std::vector<fs::path> spares_;
  /// Counts what may have changed the directory, and how much of that is durable.
  std::atomic<std::uint64_t> namings_ = 0;
  std::atomic<std::uint64_t> synced_namings_ = 0;
};

}  // namespace polydra::core
