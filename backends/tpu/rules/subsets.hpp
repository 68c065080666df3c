// Which of a host's chips work together.
#pragma once

#include <cstdint>
#include <optional>
#include <polydra/claim.hpp>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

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
