#include "controller/node_pools/design/node_labels.hpp"

#include "controller/node_pools/design/keys.hpp"

namespace polydra::controller::pools {
namespace {

TextMap location_labels(const std::string& zone) {
  const auto region = zone.substr(0, zone.rfind('-'));
  return {{"topology.kubernetes.io/zone", zone},
          {"topology.kubernetes.io/region", region},
          {"topology.gke.io/zone", zone},
          {"failure-domain.beta.kubernetes.io/zone", zone},
          {"failure-domain.beta.kubernetes.io/region", region}};
}

TextMap machine_labels(const std::string& type) {
  // A machine type is like ct6e-standard-4t: its family, and at the end its chips.
  const auto parts = core::split(type, '-');
  return {
      {"cloud.google.com/machine-family", parts.front()},
      {"cloud.google.com/gke-accelerator-count", core::between(parts.back(), "", "t").value_or("")},
      {"cloud.google.com/gke-container-runtime", "containerd"},
      {"cloud.google.com/gke-os-distribution", "cos"},
      {"kubernetes.io/arch", "amd64"},
      {"kubernetes.io/os", "linux"},
      {"node.kubernetes.io/instance-type", type},
      {"beta.kubernetes.io/arch", "amd64"},
      {"beta.kubernetes.io/os", "linux"},
      {"beta.kubernetes.io/instance-type", type}};
}

TextMap capacity_labels(const Json& config) {
  const bool spot = bool_of(config, "spot");
  TextMap labels{{"cloud.google.com/gke-provisioning", spot ? "spot" : "standard"}};
  if (spot) labels[keys::spot] = "true";
  for (const auto& reservation : texts_of(member(config, "reservationAffinity"), "values")) {
    // Another project's is named projects/PROJECT/reservations/NAME.
    const auto path = core::split(reservation, '/');
    labels[keys::reservation] = path.back();
    if (path.size() > 1) labels[keys::reservation_project] = path[1];
    labels["cloud.google.com/reservation-affinity"] = "specific";
  }
  return labels;
}

}  // namespace

TextMap node_labels_of(const Design& design, const std::string& accelerator) {
  const auto& config = member(design.node_pool, "config");
  TextMap labels{{keys::node_pool, design.name},
                 {keys::accelerator, accelerator},
                 {keys::topology, design.topology},
                 {"cloud.google.com/gke-max-pods-per-node",
                  text_of(member(design.node_pool, "maxPodsConstraint"), "maxPodsPerNode")},
                 // Each node has a name that no pod can know yet.
                 {"kubernetes.io/hostname", "(new)"}};
  labels.merge(machine_labels(design.machines.type));
  labels.merge(capacity_labels(config));
  for (const auto& zone : texts_of(design.node_pool, "locations"))
    labels.merge(location_labels(zone));
  if (const auto& policy = design.machines.placement.policy; !policy.empty())
    labels[keys::placement_policy] = policy;
  if (config.contains("diskType")) labels["cloud.google.com/gke-boot-disk"] = config["diskType"];
  labels.merge(text_map_of(config, "labels"));
  return labels;
}

bool is_location_label(const std::string& key) { return location_labels("").contains(key); }

}  // namespace polydra::controller::pools
