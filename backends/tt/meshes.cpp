#include "tt/meshes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace polydra::tt {
namespace {

/// A tray has locations 1 to 4 in one row, and 5 to 8 in the other. Two trays meet at their second
/// rows, and a mesh is two adjacent columns of the four rows that result.
struct MeshLayout {
  int top_tray = 0;
  int bottom_tray = 0;
  std::array<int, mesh_columns> columns{};

  [[nodiscard]] TrayPlace place(std::size_t position) const {
    const auto row = position / mesh_columns;
    return {row < 2 ? top_tray : bottom_tray,
            columns.at(position % mesh_columns) + (row == 1 || row == 2 ? 4 : 0)};
  }
};

constexpr std::array<MeshLayout, 4> mesh_layouts{
    {{2, 1, {1, 2}}, {2, 1, {3, 4}}, {4, 3, {4, 3}}, {4, 3, {2, 1}}}};

using ChipsByPlace = std::map<std::pair<std::int64_t, std::int64_t>, const Chip*>;

/// By the fabric agent's tray and location. It does not say whether it counts those from 0 or 1.
ChipsByPlace by_reported_place(const Machine& machine) {
  Chips chips;
  std::int64_t lowest = 1;
  for (const auto& chip : machine.chips) {
    if (!chip.listed || !chip.wiring || !chip.place || chip.slot.device != blackhole) continue;
    chips.push_back(&chip);
    lowest = std::min<std::int64_t>(lowest, chip.wiring->asic.location);
  }
  ChipsByPlace places;
  for (const auto* chip : chips) {
    places[{chip->wiring->asic.tray_id, chip->wiring->asic.location + 1 - lowest}] = chip;
  }
  return places;
}

/// Fills in the mesh. Returns why there is none, or an empty string.
std::string lay_out(const MeshLayout& layout, const ChipsByPlace& places, Mesh& mesh) {
  for (std::size_t position = 0; position < mesh_rows * mesh_columns; ++position) {
    const auto [tray, location] = layout.place(position);
    const auto found = places.find({tray, location});
    if (found == places.end()) return fmt::format("no chip {} in tray {}", location, tray);
    const auto* chip = found->second;
    Chips neighbours;
    if (position % mesh_columns > 0) neighbours.push_back(mesh.chips.back());
    if (position >= mesh_columns) neighbours.push_back(mesh.chips[position - mesh_columns]);
    for (const auto* other : neighbours) {
      if (other->is_linked_to(*chip)) continue;
      return fmt::format("no link between {} and {}", other->name(), chip->name());
    }
    mesh.chips.push_back(chip);
  }
  // Each tray has a set of counters, and the API server refuses a device that draws on three.
  std::set<int> trays;
  for (const auto* chip : mesh.chips) trays.insert(chip->place->tray);
  return trays.size() > 2 ? "trays that are not those of the PCI buses" : "";
}

}  // namespace

std::string Mesh::hardware_id() const {
  std::string id(mesh_id_prefix);
  for (const auto* chip : chips) id += chip->part_of_mesh_id();
  return id;
}

std::string Mesh::name() const { return fmt::format("mesh-4x2h-{}", chips.front()->chip_id()); }

Meshes find_meshes(const Machine& machine) {
  Meshes meshes;
  if (!machine.is_galaxy_revision_c) return meshes;
  const auto places = by_reported_place(machine);
  for (const auto& layout : mesh_layouts) {
    Mesh mesh;
    const auto lack = lay_out(layout, places, mesh);
    if (lack.empty()) {
      meshes.found.push_back(std::move(mesh));
      continue;
    }
    meshes.problems.push_back(
        fmt::format("the mesh that starts at chip {} of tray {} is not offered: the fabric agent "
                    "reports {}; see that agent's log",
                    layout.columns[0], layout.top_tray, lack));
  }
  return meshes;
}

}  // namespace polydra::tt
