// Where each of a backend's devices stands on the status page.
#pragma once

#include "core/status/report/report.hpp"

namespace polydra::core::page {

using Devices = std::vector<const DeviceReport*>;

struct Card {
  const DeviceReport* report = nullptr;
  /// Its partitions; or its chips, if it is made of several.
  Devices parts{};
  /// The trays, boards and the like that it is part of.
  Devices wholes{};

  /// Whether anyone has it, a part of it, or something that contains it. Admin access aside.
  [[nodiscard]] bool in_use() const;
};

/// Chips with the same NUMA node and groups.
struct Shelf {
  /// From the widest to the narrowest: "NUMA 0", "quad-0", "pair-1".
  std::vector<std::string> path;
  std::vector<Card> cards;
};

struct Layout {
  std::vector<Shelf> shelves;
  /// Devices that are made of several chips.
  std::vector<Card> combined;
};

Layout lay_out(const NodeReport& report, const std::string& backend);

}  // namespace polydra::core::page
