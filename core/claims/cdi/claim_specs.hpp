#pragma once

#include <mutex>

#include "core/base/files.hpp"
#include "core/claims/store/record.hpp"
#include "core/model/claim_devices.hpp"

namespace polydra::core {

/// The CDI specs of one driver's claims. Whoever changes a claim's spec holds that claim's lock.
class ClaimSpecs {
 public:
  ClaimSpecs(fs::path directory, std::string driver, std::string node_name);

  [[nodiscard]] const fs::path& directory() const { return directory_; }

  /// For each device, its own id first, since the kubelet names the device by that one. They depend
  /// on the record alone: the kubelet keeps them for as long as the pod lives.
  [[nodiscard]] std::vector<std::vector<std::string>> ids(const Record& record) const;

  /// Content by file name. Throws at an edit that no runtime would take.
  [[nodiscard]] TextMap render(const Record& record, const ClaimEdits& given) const;
  /// Leaves alone what is right already. Returns whether anything was written.
  bool write(const Record& record, const TextMap& rendered);
  /// Removes the claim's specs, except those that other claims may share. Returns whether there was
  /// any.
  bool remove(const Record& record);
  void remove_shared(const Record& record, const std::vector<Record>& others);

  [[nodiscard]] bool exists(const Record& record) const;
  /// Whether the claim's spec is just as this process wrote it.
  bool is_as_written(const std::string& uid);

  /// The UID of the claim whose spec, or whose spec's staging file, has this name.
  [[nodiscard]] std::optional<std::string> uid_of(const std::string& file_name) const;
  [[nodiscard]] fs::path path_of(const std::string& uid) const;
  /// The devices in a claim's spec, by name and kind of access; none if it is not a spec.
  /// Throws if it cannot be read.
  [[nodiscard]] std::vector<HeldDevice> devices_in(const std::string& uid) const;

 private:
  [[nodiscard]] std::string kind() const;
  [[nodiscard]] std::vector<fs::path> own_files(const Record& record) const;

  const fs::path directory_;
  const std::string driver_;
  const std::string node_name_;
  std::mutex mutex_;
  std::map<std::string, std::uint64_t> written_;
};

/// Reads the device and the kind of access back from the name part of one of our CDI ids.
std::optional<HeldDevice> device_from_cdi_name(const std::string& name, const std::string& uid);

}  // namespace polydra::core
