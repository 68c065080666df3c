#pragma once

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

namespace polydra::fake {

/// Stands for the hardware's own table of the partitions that exist: a file for each, with the id
/// that it got when it was made. An empty file is a partition that a crash has left half made.
class Instances {
 public:
  explicit Instances(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// Returns empty if the partition does not exist.
  [[nodiscard]] std::string id_of(const std::string& partition) const {
    std::string id;
    std::ifstream(directory_ / partition) >> id;
    return id;
  }

  void make_if_missing(const std::string& partition, const std::string& id) const {
    if (!id_of(partition).empty()) return;
    std::filesystem::create_directories(directory_);
    if (std::ofstream(directory_ / partition) << id << std::endl) return;
    throw std::runtime_error("cannot write " + (directory_ / partition).string());
  }

  void remove(const std::string& partition) const {
    std::filesystem::remove(directory_ / partition);
  }

 private:
  std::filesystem::path directory_;
};

}  // namespace polydra::fake
