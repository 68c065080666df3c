// A card's cores, the runs of them that can work as one, and the nodes of each run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace polydra::furiosa {

inline constexpr int cores_per_card = 8;

struct Cores {
  int first = 0;
  int count = cores_per_card;

  [[nodiscard]] bool is_whole_card() const { return count == cores_per_card; }
  [[nodiscard]] bool contains(const Cores& other) const {
    return other.first >= first && other.first + other.count <= first + count;
  }
  /// "3", or "0-3".
  [[nodiscard]] std::string text() const;
};

/// Every aligned run of these sizes.
std::vector<Cores> runs_of(const std::vector<int>& sizes);

/// What follows "npuN" in the names of the nodes that every card has.
std::vector<std::string> required_suffixes();

/// A run gets the core nodes that lie within it, and all that are not core nodes.
bool is_node_of(const Cores& cores, std::string_view suffix);

}  // namespace polydra::furiosa
