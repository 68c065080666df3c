#include "tt/mesh_descriptor.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>

#include "tt/settings.hpp"

namespace polydra::tt {
namespace {

constexpr const char* descriptor_name = "one-chip.textproto";
constexpr const char* descriptor_in_container = "/run/polydra/one-chip.textproto";
constexpr const char* descriptor_text = R"(# One Blackhole chip, without neighbours.
mesh_descriptors {
  name: "chip"
  arch: BLACKHOLE
  device_topology { dims: [1, 1] }
  host_topology { dims: [1, 1] }
  channels { count: 1 policy: RELAXED }
}
top_level_instance { mesh { mesh_descriptor: "chip" mesh_id: 0 } }
)";

bool is_half_a_p300(const Chip& chip) { return chip.board.functions == 2; }

/// Lets every container read the file.
bool share_with_containers(const std::filesystem::path& file) {
  constexpr std::string_view label = "system_u:object_r:container_file_t:s0";
  // This fails on a host without SELinux's container policy, which needs no label.
  ::setxattr(file.c_str(), "security.selinux", label.data(), label.size(), 0);
  return ::chmod(file.c_str(), 0644) == 0;
}

}  // namespace

MeshDescriptor::MeshDescriptor(Host host)
    : path_(std::filesystem::absolute(host.state_dir() / descriptor_name)),
      file_(host, descriptor_name, "tt-metal refuses a single chip of a p300"),
      read_only_(host.read_only()) {
  file_.load([](const std::string&) {});
}

void MeshDescriptor::provide(Machine& machine) {
  if (read_only_ || std::ranges::none_of(machine.chips, is_half_a_p300)) return;
  shared_ =
      shared_ || (file_.store(descriptor_text, machine.problems) && share_with_containers(path_));
  if (shared_) machine.mesh_descriptor = path_;
}

void add_mesh_descriptor(const Claim& claim, const std::vector<const ClaimedDevice*>& request,
                         const Machine& machine, EditSink out) {
  // A container may combine a claim's requests, as it may any devices in standalone mode. The
  // descriptor would then hide all of its chips but one.
  const auto& device = *request.front();
  const auto given = device.parameters.find(mesh_descriptor_parameter);
  const bool wanted = given != device.parameters.end()
                          ? given->second == "true"
                          : claim.mode != Mode::standalone && claim.devices.size() == 1;
  if (!wanted || request.size() != 1 || machine.mesh_descriptor.empty()) return;
  const auto chips = machine.chips_of(device.hardware_id);
  if (chips.size() != 1 || !is_half_a_p300(*chips.front())) return;
  out.mount({.path = descriptor_in_container,
             .host_path = machine.mesh_descriptor,
             .options = "ro,nosuid,nodev,bind"});
  out.env("TT_MESH_GRAPH_DESC_PATH", descriptor_in_container);
}

}  // namespace polydra::tt
