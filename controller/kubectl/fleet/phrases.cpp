#include "controller/kubectl/fleet/phrases.hpp"

#include <cstring>

namespace polydra::controller::kubectl::fleet {

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string some_of(const std::vector<std::string>& items, std::size_t most) {
  if (items.size() < 2) return join(items);
  // "and 1 more" would be no shorter than the name.
  const bool is_cut = items.size() > most + 1;
  const auto end = items.begin() + static_cast<std::ptrdiff_t>(is_cut ? most : items.size() - 1);
  return fmt::format("{} and {}", join({items.begin(), end}),
                     is_cut ? fmt::format("{} more", items.size() - most) : items.back());
}

std::string taint_text(const DeviceTaint& taint) {
  return fmt::format("{}{}{}:{}", taint.key, taint.value.empty() ? "" : "=", taint.value,
                     taint.effect);
}

bool is_named_before(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

}  // namespace polydra::controller::kubectl::fleet
