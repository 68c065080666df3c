// The host as it is offered: its slice, where each chip sits in it, and which chips work together.
#pragma once

#include <cstdint>
#include <optional>
#include <polydra/claim.hpp>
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

/// Whether anything less than all of the host's chips can be used.
bool is_divisible(const Slice& slice);

/// The number of the usable run of `length` chips that holds the chip at `index`, if there is one.
std::optional<int> run_of(const Machine& machine, int index, int length);

/// Why the chips at these indexes cannot be used together, and which can; nothing if they can.
std::optional<std::string> why_unusable(const Machine& machine, std::vector<int> indexes,
                                        Mode mode = Mode::dra);

/// Negative for chips that cannot be used together. Of the other sets, those at the start of the
/// host score highest, so that small requests leave whole blocks free for large ones.
std::int64_t affinity_of(const Machine& machine, const std::vector<std::string>& chip_ids);

}  // namespace polydra::tpu
