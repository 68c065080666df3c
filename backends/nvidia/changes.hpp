// What the backend has changed on a GPU for a holder. Each change is a file in state_dir, written
// before the change is made. A reboot undoes the changes, and so voids the files.
#pragma once

#include <polydra/host.hpp>

#include "nvidia/rules/offers.hpp"

namespace polydra::nvidia {

class Changes {
 public:
  explicit Changes(const Host& host);

  /// Without an id, the instance is about to be made, and any in that slot is ours.
  void note_instance(const MigSlot& slot, std::optional<std::uint32_t> id) const;
  void forget_instance(const MigSlot& slot) const;
  [[nodiscard]] bool has_instance(const MigSlot& slot) const;
  [[nodiscard]] bool owns(const std::string& gpu, const GpuInstance& instance) const;

  /// 0 is the driver's default.
  void note_time_slice(const std::string& gpu, int time_slice) const;
  [[nodiscard]] int time_slice(const std::string& gpu) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(const std::string& subject) const;
  [[nodiscard]] std::optional<std::string> read(const std::string& subject) const;

  std::filesystem::path directory_;
  std::string boot_id_;
};

}  // namespace polydra::nvidia
