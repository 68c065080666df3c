// The host as it is offered: its slice, and where each chip sits in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tpu/rules/chip_table.hpp"
#include "tpu/rules/hardware.hpp"
#include "tpu/rules/slice.hpp"

namespace polydra::tpu {

struct Slot {
  int index = 0;
  ChipRecord record;
  std::optional<Chip> chip;  ///< Unset if the chip is gone.

  [[nodiscard]] bool has_nodes() const { return chip && !chip->nodes.empty(); }
};

struct Machine {
  Slice slice;
  std::vector<Slot> slots;              ///< In index order. A chip never seen has no slot.
  bool neighbours_known = true;         ///< Whether the indexes say which chips are wired together.
  std::vector<std::string> unreadable;  ///< As in Hardware.

  [[nodiscard]] const Slot* find(const std::string& id) const;
  [[nodiscard]] const Slot* at_index(int index) const;
  [[nodiscard]] bool uses_vfio() const;
};

std::vector<Slot> slots_of(const Hardware& hardware, const ChipTable& table, int chip_count);

/// Throws std::runtime_error, naming the source, for facts that cannot be true.
Machine assemble(const MergedFacts& merged, const Hardware& hardware, const ChipTable& table);

/// "tpu-<UUID>", the same for as long as the node keeps its name and the chip its id.
std::string chip_uuid(const std::string& node_name, const std::string& chip_id);

}  // namespace polydra::tpu
