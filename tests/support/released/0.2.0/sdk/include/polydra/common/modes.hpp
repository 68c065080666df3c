// Counters for a chip that is in one mode at a time, where a mode splits it into equal parts.
#pragma once

#include <numeric>
#include <polydra/sinks.hpp>
#include <set>
#include <string>

namespace polydra::common {

/// Makes the latest device the part `index` of the mode that has `parts` parts. `modes` has the
/// number of parts of each of the chip's modes, with 1 for the whole chip. All parts of one mode
/// can then be allocated together, and no two parts of different modes.
inline void consume_in_mode(DeviceSink out, const std::string& set, const std::set<int>& modes,
                            int parts, int index) {
  const int total = std::accumulate(modes.begin(), modes.end(), 1, std::lcm<int, int>);
  const auto counter = [](int count, int part) {
    return "part-" + std::to_string(part) + "-of-" + std::to_string(count);
  };
  // A part takes all of its own counter, and its fraction of the counter of every larger part.
  if (parts == 1 || modes.upper_bound(parts) != modes.end()) {
    out.counter(set, counter(parts, index), total);
    out.consumes(set, counter(parts, index), total);
  }
  for (const int larger : modes) {
    for (int part = 0; larger < parts && part < larger; ++part)
      out.consumes(set, counter(larger, part), total / parts);
  }
}

}  // namespace polydra::common
