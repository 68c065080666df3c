#pragma once

#include "core/model/slice.hpp"

namespace polydra::core {

/// The key is the slice's name.
using Slices = std::map<std::string, Slice>;

struct SliceChanges {
  std::vector<Slice> remove{};
  /// A slice with a UID is updated, and one without is created.
  std::vector<Slice> write{};
};

/// The fewest changes that turn `actual` into `desired` without ever showing the scheduler a
/// complete pool that is wrong. `last_generation` is the highest ever seen, even if since deleted.
SliceChanges changes_between(const Slices& actual, std::vector<Slice> desired,
                             std::int64_t last_generation);

}  // namespace polydra::core
