// The host as it is offered: its slice, and where each chip sits in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tpu/rules/hardware.hpp"
#include "tpu/rules/roster.hpp"
#include "tpu/rules/slice.hpp"

namespace polydra::tpu {

struct Place {
  int index = 0;
  Seat seat;
  std::optional<Chip> chip;  ///< Nothing if it is gone.

  [[nodiscard]] bool has_nodes() const { return chip && !chip->nodes.empty(); }
};

struct Machine {
  Slice slice;
  std::vector<Place> places;            ///< By index. A chip that was never seen has none.
  bool neighbours_known = true;         ///< Whether the indexes say which chips are wired together.
  std::vector<std::string> unreadable;  ///< As in Hardware.

  [[nodiscard]] const Place* find(const std::string& id) const;
  [[nodiscard]] const Place* at_index(int index) const;
  [[nodiscard]] bool uses_vfio() const;
};

std::vector<Place> places_of(const Hardware& hardware, const Roster& roster, int chip_count);

/// Throws as resolve does.
Machine assemble(const Consensus& consensus, const Hardware& hardware, const Roster& roster);

/// "tpu-<UUID>", the same for as long as the node keeps its name and the chip its id.
std::string chip_uuid(const std::string& node_name, const std::string& chip_id);

}  // namespace polydra::tpu
