#include "tt/takeover.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <polydra/common/files.hpp>
#include <polydra/common/text.hpp>
#include <stdexcept>

#include "tt/meshes.hpp"

namespace polydra::tt {
namespace {

OldDevice read_old_device(const nlohmann::json& object) {
  OldDevice device{.name = object.at("device_name").get<std::string>(),
                   .request = object.at("request_names").at(0).get<std::string>(),
                   .admin = object.value("AdminAccess", false),
                   .cdi_ids = object.at("cdi_device_ids").get<std::vector<std::string>>()};
  for (const auto& node : object.at("ContainerEdits").at("deviceNodes")) {
    const auto path = node.at("path").get<std::string>();
    if (const auto number = common::number_after("/dev/tenstorrent/", path)) {
      device.nodes.insert(*number);
    }
  }
  return device;
}

OldClaims parse_checkpoint(const std::string& text) {
  const auto document = nlohmann::json::parse(text);
  const auto& version_1 = document.at("v1");
  OldClaims claims;
  if (!version_1.contains("preparedClaims")) return claims;
  for (const auto& claim : version_1.at("preparedClaims").items()) {
    for (const auto& device : claim.value()) claims[claim.key()].push_back(read_old_device(device));
  }
  return claims;
}

/// The name of the device that consists of exactly these chips; empty if there is none.
std::string name_for(const Chips& chips, const Machine& machine) {
  if (chips.size() == 1) return chips.front()->name();
  for (const auto& [id, assembly] : machine.assemblies()) {
    if (is_whole(assembly) && assembly == chips) return "tt-" + assembly_name(assembly);
  }
  for (const auto& mesh : find_meshes(machine).found) {
    if (std::ranges::is_permutation(mesh.chips, chips)) return "tt-" + mesh.name();
  }
  return {};
}

/// The spec of the id "VENDOR/CLASS=NAME" is VENDOR-CLASS_UID.yaml, or VENDOR-CLASS_common.yaml.
void report_cdi_ids(const OldDevice& device, const std::string& uid, bool only_shared,
                    AdoptionSink out) {
  for (const auto& id : device.cdi_ids) {
    auto kind = id.substr(0, id.find('='));
    std::ranges::replace(kind, '/', '-');
    if (id.ends_with("=common")) {
      out.shared_cdi_id(id, kind + "_common.yaml");
    } else if (!only_shared) {
      out.cdi_id(id, fmt::format("{}_{}.yaml", kind, uid));
    }
  }
}

void adopt_device(const OldDevice& device, const std::string& uid, const Machine& machine,
                  AdoptionSink out) {
  Chips chips;
  for (const auto& chip : machine.chips) {
    if (chip.node && device.nodes.contains(*chip.node)) chips.push_back(&chip);
  }
  const auto name = chips.size() == device.nodes.size() ? name_for(chips, machine) : "";
  out.device(name.empty() ? device.name : name, device.request, device.admin);
  report_cdi_ids(device, uid, false, out);
  if (!name.empty()) return;
  // The device may appear later, as a mesh does once the fabric agent answers. Nobody else may get
  // its chips meanwhile.
  for (const auto* chip : chips) {
    out.device(chip->name(), device.request, device.admin);
    report_cdi_ids(device, uid, true, out);
  }
}

}  // namespace

OldClaims read_old_claims(const Host& host) {
  if (host.plugin_dir().empty()) return {};
  const auto path = host.plugin_dir() / "checkpoint.json";
  const auto text = common::read_file(path);
  try {
    return text ? parse_checkpoint(*text) : OldClaims();
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(
        fmt::format("the checkpoint {} of Tenstorrent's driver is corrupt ({}), so its pods' chips "
                    "may be mistaken for others; drain the node, and delete that file",
                    path.string(), error.what()));
  }
}

std::map<int, int> inherited_numbers(const OldClaims& claims) {
  std::map<int, int> numbers;
  std::map<int, int> node_named;
  for (const auto& [uid, devices] : claims) {
    for (const auto& device : devices) {
      const auto number = common::number_after("tt-", device.name);
      if (!number || device.nodes.size() != 1) continue;
      const int node = *device.nodes.begin();
      if (!numbers.contains(node) && node_named.emplace(*number, node).second) {
        numbers[node] = *number;
      }
    }
  }
  // A free chip whose number is taken gets one that a held chip has given up.
  for (const auto& [taken, taker] : node_named) {
    if (numbers.contains(taken)) continue;
    int vacant = taker;
    while (node_named.contains(vacant)) vacant = node_named.at(vacant);
    numbers[taken] = vacant;
  }
  return numbers;
}

void adopt_claims(const OldClaims& claims, const Machine& machine, AdoptionSink out) {
  for (const auto& [uid, devices] : claims) {
    out.holder(uid);
    for (const auto& device : devices) adopt_device(device, uid, machine, out);
  }
}

}  // namespace polydra::tt
