#include "furiosa/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/text.hpp>
#include <stdexcept>

namespace polydra::furiosa {
namespace {

constexpr int dma_channels = 8;

std::vector<Cores> runs_with_nodes() { return runs_of({1, 2, 4}); }

}  // namespace

std::string Cores::text() const {
  return std::to_string(first) + (count > 1 ? "-" + std::to_string(first + count - 1) : "");
}

std::vector<Cores> runs_of(const std::vector<int>& sizes) {
  std::vector<Cores> runs;
  for (const int size : sizes) {
    for (int first = 0; first < cores_per_card; first += size) runs.push_back({first, size});
  }
  return runs;
}

std::vector<std::string> required_suffixes() {
  // The nodes for peer-to-peer transfers are not required, since older drivers lack them.
  std::vector<std::string> suffixes{"mgmt", "bar0", "bar2", "bar4"};
  for (int i = 0; i < dma_channels; ++i) suffixes.push_back("ch" + std::to_string(i));
  for (const auto& run : runs_with_nodes()) suffixes.push_back("pe" + run.text());
  return suffixes;
}

bool is_node_of(const Cores& cores, std::string_view suffix) {
  if (cores.is_whole_card() || !suffix.starts_with("pe")) return true;
  const auto runs = runs_with_nodes();
  return std::ranges::any_of(runs, [&](const Cores& run) {
    return cores.contains(run) && suffix.substr(2) == run.text();
  });
}

std::string Unit::hardware_id() const {
  return card->slot.hardware_id + (cores.is_whole_card() ? "" : "_cores_" + cores.text());
}

std::string Unit::name() const {
  return fmt::format("npu{}{}", card->slot.number,
                     cores.is_whole_card() ? "" : "-cores-" + cores.text());
}

std::optional<Unit> Machine::find(const std::string& hardware_id) const {
  for (const auto& card : cards) {
    if (!hardware_id.starts_with(card.slot.hardware_id)) continue;
    for (const auto& cores : runs_of({cores_per_card, 4, 2, 1})) {
      const Unit unit{&card, cores};
      if (unit.hardware_id() == hardware_id) return unit;
    }
  }
  return std::nullopt;
}

Unit Machine::at(const std::string& hardware_id) const {
  if (const auto unit = find(hardware_id)) return *unit;
  throw std::runtime_error(fmt::format("this node has no card or partition {}; create a new claim",
                                       common::quote(hardware_id)));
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
