#include "furiosa/machine.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "common/text.hpp"

namespace polydra::furiosa {

std::string Unit::hardware_id() const {
  return card->seat.hardware_id + (cores.is_whole_card() ? "" : "_cores_" + cores.text());
}

std::string Unit::name() const {
  return fmt::format("npu{}{}", card->seat.number,
                     cores.is_whole_card() ? "" : "-cores-" + cores.text());
}

std::optional<Unit> Machine::find(const std::string& hardware_id) const {
  for (const auto& card : cards) {
    if (!hardware_id.starts_with(card.seat.hardware_id)) continue;
    for (const auto& cores : runs_of({cores_per_card, 4, 2, 1})) {
      const Unit unit{&card, cores};
      if (unit.hardware_id() == hardware_id) return unit;
    }
  }
  return std::nullopt;
}

Unit Machine::at(const std::string& hardware_id) const {
  if (const auto unit = find(hardware_id)) return *unit;
  throw std::runtime_error(
      fmt::format("this node has no card or partition {}; claim anew", common::quote(hardware_id)));
}

std::int64_t Machine::affinity(const std::vector<std::string>& hardware_ids) const {
  constexpr std::int64_t on_one_card = 70;
  std::vector<Unit> taken;
  std::int64_t score = 0;
  for (const auto& id : hardware_ids) {
    const auto unit = at(id);
    for (const auto& other : taken) {
      if (other.card != unit.card) {
        score += common::nearness(unit.card->locality, other.card->locality);
      } else if (other.cores.contains(unit.cores) || unit.cores.contains(other.cores)) {
        return -1;
      } else {
        score += on_one_card;
      }
    }
    taken.push_back(unit);
  }
  return score;
}

}  // namespace polydra::furiosa
