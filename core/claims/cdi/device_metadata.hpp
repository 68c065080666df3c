// Kubernetes' device metadata files, which tell a container the attributes of its devices. Each
// request has one on the node, and its CDI spec mounts that file.
#pragma once

#include "core/base/degradation.hpp"
#include "core/claims/store/record.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

/// Whoever changes a claim's files holds that claim's lock.
class DeviceMetadata {
 public:
  /// The runtime must see `plugin_dir` at the same path, as the kubelet does for the socket in it.
  DeviceMetadata(const fs::path& plugin_dir, std::string driver, std::string pool);

  /// Brings the record's files up to date, and adds their mounts to its requests' edits. A pod can
  /// do without a file that cannot be written, so that is only reported.
  void write(const Record& record, const Snapshot& snapshot, ClaimEdits& edits);
  void remove(const Record& record) const;

  [[nodiscard]] const fs::path& directory() const { return directory_; }
  static std::string uid_of(const std::string& file_name) {
    return file_name.substr(0, file_name.find('_'));
  }
  [[nodiscard]] bool lacks_a_file(const Record& record) const;
  /// The files on the node, by the UID of their claim.
  [[nodiscard]] std::multimap<std::string, fs::path> files() const;

 private:
  [[nodiscard]] fs::path path_of(const Record& record, const std::string& request) const;
  [[nodiscard]] std::string render(const Record& record, const std::string& request,
                                   const Snapshot& snapshot, std::int64_t generation) const;
  void update(const Record& record, const std::string& request, const Snapshot& snapshot) const;

  const fs::path directory_;
  const std::string driver_;
  const std::string pool_;
  Degradation unwritten_;
};

}  // namespace polydra::core
