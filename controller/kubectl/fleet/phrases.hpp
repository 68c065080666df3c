// Parts of sentences that stay short however large the cluster is.
#pragma once

#include "controller/objects/dra.hpp"

namespace polydra::controller::kubectl::fleet {

/// "1 node" or "2 nodes"
std::string counted(std::size_t count, std::string_view noun);

/// "a", "a and b", or "a, b, c and 5 more"
std::string some_of(const std::vector<std::string>& items, std::size_t most = 3);

/// "key=value:effect"
std::string taint_text(const DeviceTaint& taint);

/// Puts chip-2 before chip-10.
bool is_named_before(const std::string& a, const std::string& b);

/// Appends the item unless it is there already.
template <class Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
}

/// Null if there is no such key.
template <class Map>
const typename Map::mapped_type* entry_of(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace polydra::controller::kubectl::fleet
