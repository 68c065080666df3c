#pragma once

#include "core/model/slice.hpp"

namespace polydra::core {

/// By name.
using Slices = std::map<std::string, Slice>;

struct SliceChanges {
  std::vector<Slice> remove{};
  /// Those with a UID are updates.
  std::vector<Slice> write{};
};

/// The fewest changes that turn `actual` into `desired` without ever showing the scheduler a
/// complete pool that is wrong. `last_generation` is the highest ever seen, should all be deleted.
SliceChanges changes_between(const Slices& actual, std::vector<Slice> desired,
                             std::int64_t last_generation);

}  // namespace polydra::core
