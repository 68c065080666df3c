#include "furiosa/cores.hpp"

#include <algorithm>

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
  // Not those for peer-to-peer transfers, which older drivers lack.
  std::vector<std::string> suffixes{"mgmt", "bar0", "bar2", "bar4"};
  for (int i = 0; i < dma_channels; ++i) suffixes.push_back("ch" + std::to_string(i));
  for (const auto& run : runs_with_nodes()) suffixes.push_back("pe" + run.text());
  return suffixes;
}

bool is_node_of(const Cores& cores, std::string_view suffix) {
  if (cores.is_whole_card() || !suffix.starts_with("pe")) return true;
  const auto runs = runs_with_nodes();
  return std::any_of(runs.begin(), runs.end(), [&](const Cores& run) {
    return cores.contains(run) && suffix.substr(2) == run.text();
  });
}

}  // namespace polydra::furiosa
