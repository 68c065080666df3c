// The chips that this host is known to have. A lost chip keeps its record, so that the host's size
// and the others' indexes stay as they were.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tpu/rules/hardware.hpp"

namespace polydra::tpu {

struct ChipRecord {
  std::string id;
  bool has_address = false;
  std::optional<int> first_number;  ///< Renumbering does not change it, so the order stays.
  std::optional<int> numa_node;
  std::string last_node;  ///< Empty if it never had one.
  int functions = 1;
  // Losing one of these is a fault only if sysfs once showed it.
  bool was_on_bus = false;
  bool was_bound = false;
  std::optional<std::int64_t> fatal_errors;
  std::optional<std::int64_t> last_fatal_error;  ///< When the count rose, in Unix seconds.

  bool operator==(const ChipRecord&) const = default;
};

struct ChipTable {
  std::uint16_t pci_device = 0;
  std::vector<ChipRecord> records;  ///< In the chips' order.

  bool operator==(const ChipTable&) const = default;
};

/// Drops nodes without sysfs that were left behind by a chip known by its address.
Hardware without_stale_nodes(Hardware hardware, const ChipTable& table);

/// Whether the chips are not of the kind that the table was made from.
bool is_other_kind(const ChipTable& table, const Hardware& hardware);

/// Adds what the hardware shows to the table. If exactly `stated_count` chips are present, absent
/// ones are forgotten, which lets a host shrink.
ChipTable updated(ChipTable table, const Hardware& hardware, std::optional<int> stated_count,
                  std::int64_t now);

/// Whether the numbers of the chips' nodes skip some.
bool has_gaps(const ChipTable& table);

/// Each record's index on a host of `chip_count` chips, some of which may never have been seen.
/// Returns nothing if the unseen chips' positions cannot be worked out.
std::optional<std::vector<int>> chip_indexes(const ChipTable& table, int chip_count);

}  // namespace polydra::tpu
