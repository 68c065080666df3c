// The rectangles of linked chips that Tenstorrent's driver offers on a Blackhole Galaxy of
// revision C. Each takes half of two trays.
#pragma once

#include "tt/machine.hpp"

namespace polydra::tt {

struct Mesh {
  Chips chips;  ///< Row by row.

  [[nodiscard]] std::string hardware_id() const;
  /// "mesh-4x2h-8", after the chip id of its first chip.
  [[nodiscard]] std::string name() const;
};

struct Meshes {
  std::vector<Mesh> found;
  std::vector<std::string> problems;  ///< Why the others are not offered.
};

/// Finds the meshes whose links the fabric agent confirms. They point into the machine.
Meshes find_meshes(const Machine& machine);

}  // namespace polydra::tt
