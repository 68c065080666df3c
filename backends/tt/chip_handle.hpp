#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "common/descriptor.hpp"

namespace polydra::tt {

/// A chip's open node, and the kernel driver's ioctls on it. Failures are thrown.
class ChipHandle {
 public:
  enum class Step : std::uint32_t { reset_asic = 4, finish_reset = 6 };
  enum class Use { shared, sole };

  /// Fails unless the node leads to the chip at `address`, since numbers change.
  /// Sole use is enforced from tt-kmd 2.10, and ignored before.
  ChipHandle(std::filesystem::path node, const std::string& address, Use use);

  /// Returns false if the driver tried and failed.
  [[nodiscard]] bool run(Step step) const;

 private:
  std::filesystem::path node_;
  common::Descriptor descriptor_;
};

}  // namespace polydra::tt
