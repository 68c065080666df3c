// Reading what a backend hands over, which may be null, or shorter or longer than we know it.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>

namespace polydra::core {

inline std::string owned(const char* text) { return text != nullptr ? text : ""; }

/// A full-size copy, in which whatever the backend's version of the struct lacks is zero.
template <class Sized>
Sized full_size(const Sized* given) {
  Sized copy{};
  if (given != nullptr) {
    std::memcpy(&copy, given, std::min<std::size_t>(given->struct_size, sizeof copy));
  }
  return copy;
}

template <class Owner, class Table>
Owner& owner_of(const Table* table) {
  return *static_cast<Owner*>(table->context);
}

}  // namespace polydra::core
