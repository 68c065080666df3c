#include "nvidia/driver/nodes.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <polydra/common/pci.hpp>

#include "nvidia/driver/procfs.hpp"

namespace polydra::nvidia {
namespace {

constexpr const char* control_node = "/dev/nvidiactl";
constexpr const char* uvm_node = "/dev/nvidia-uvm";

std::uint32_t module_parameter(const Host& host, const char* name, std::uint32_t usual) {
  const auto value = common::parse_unsigned(proc_value(host, "/proc/driver/nvidia/params", name));
  return static_cast<std::uint32_t>(value.value_or(usual));
}

}  // namespace

DeviceNodes::DeviceNodes(const Host& host, const DriverRoot& root)
    : host_(host),
      // A driver in a container has a /dev of its own.
      dev_root_(root.resolve("/dev") ? root : DriverRoot(host, "/")),
      majors_(character_majors(host)),
      // Before release 550, the module had the other name.
      gpu_major_(major_of("nvidia") ? major_of("nvidia") : major_of("nvidia-frontend")) {}

std::optional<std::uint32_t> DeviceNodes::major_of(const std::string& driver) const {
  return majors_.contains(driver) ? std::optional(majors_.at(driver)) : std::nullopt;
}

bool DeviceNodes::lacks_uvm_module() const { return gpu_major_ && !major_of("nvidia-uvm"); }

std::vector<DeviceNodes::Wanted> DeviceNodes::common_nodes() const {
  return {{control_node, gpu_major_, 255},
          {uvm_node, major_of("nvidia-uvm"), 0},
          {"/dev/nvidia-uvm-tools", major_of("nvidia-uvm"), 1},
          {"/dev/nvidia-modeset", major_of("nvidia-modeset"), 254}};
}

DeviceNodes::Wanted DeviceNodes::node_of(const Gpu& gpu) const {
  return {fmt::format("/dev/nvidia{}", gpu.minor.value()), gpu_major_, gpu.minor.value()};
}

DeviceNodes::Wanted DeviceNodes::capability_of(const Gpu& gpu, const GpuInstance& instance,
                                               std::optional<std::uint32_t> compute) const {
  const auto minor = capability_minor(host_, gpu.minor.value(), instance.id, compute);
  return {.path = fmt::format("/dev/nvidia-caps/nvidia-cap{}", minor.value_or(0)),
          .major = minor ? major_of("nvidia-caps") : std::nullopt,
          .minor = minor.value_or(0),
          .mode = 0444};
}

std::vector<DeviceNodes::Wanted> DeviceNodes::all_nodes(const Machine& machine) const {
  auto nodes = common_nodes();
  for (const auto& gpu : machine.gpus) {
    if (!gpu.minor || gpu.is_lost) continue;
    nodes.push_back(node_of(gpu));
    for (const auto& instance : gpu.instances) {
      nodes.push_back(capability_of(gpu, instance, std::nullopt));
      for (const auto& compute : instance.computes)
        nodes.push_back(capability_of(gpu, instance, compute.id));
    }
  }
  std::erase_if(nodes, [](const Wanted& node) { return !node.major; });
  return nodes;
}

DeviceNodes::State DeviceNodes::state_of(const Wanted& node) const {
  struct stat status {};
  if (::stat(dev_root_.local(node.path).c_str(), &status) != 0) return State::missing;
  const bool is_stale =
      S_ISCHR(status.st_mode) && node.major && status.st_rdev != makedev(*node.major, node.minor);
  return is_stale ? State::stale : State::usable;
}

Path DeviceNodes::link_to(const Wanted& node) const {
  return fmt::format("/dev/char/{}:{}", node.major.value(), node.minor);
}

// The node appears with its owner and mode, and a stale one stays if it cannot be replaced.
bool DeviceNodes::make(const Wanted& node) const {
  const auto path = dev_root_.local(node.path);
  const auto draft =
      path.parent_path() / fmt::format(".{}.{}", path.filename().string(), ::gettid());
  const auto mode = node.mode.value_or(module_parameter(host_, "DeviceFileMode", 0666) & 0777);
  ::mkdir(path.parent_path().c_str(), 0755);
  if (::mknod(draft.c_str(), S_IFCHR, makedev(*node.major, node.minor)) != 0) return false;
  // A node that stays root's still serves containers, and undoing it would start another scan.
  if (::chmod(draft.c_str(), mode) != 0 ||
      ::chown(draft.c_str(), module_parameter(host_, "DeviceFileUID", 0),
              module_parameter(host_, "DeviceFileGID", 0)) != 0)
    host_.warn(fmt::format("cannot set the owner and mode of {}: {}", node.path.string(),
                           std::generic_category().message(errno)));
  if (::rename(draft.c_str(), path.c_str()) == 0) return true;
  ::unlink(draft.c_str());
  return false;
}

void DeviceNodes::make_missing(const Machine& machine) const {
  if (module_parameter(host_, "ModifyDeviceFiles", 1) == 0) return;
  for (const auto& node : all_nodes(machine)) {
    const auto on_machine = dev_root_.on_machine(node.path);
    if (state_of(node) != State::usable) {
      if (!make(node)) continue;
      host_.info("made the device node " + on_machine.string());
    }
    std::error_code exists_or_not_allowed;
    std::filesystem::create_symlink(on_machine.lexically_relative("/dev/char"),
                                    host_.machine_path(link_to(node)), exists_or_not_allowed);
  }
}

std::string DeviceNodes::fault(const Gpu& gpu) const {
  if (!gpu.minor) return "the number of its device node is not known";
  if (lacks_uvm_module()) {
    return "the kernel module nvidia-uvm is not loaded, so CUDA would fail; run modprobe "
           "nvidia-uvm, and list the module in /etc/modules-load.d";
  }
  auto needed = common_nodes();
  std::erase_if(needed, [](const Wanted& node) {
    return node.path != control_node && node.path != uvm_node;
  });
  needed.push_back(node_of(gpu));
  for (const auto& node : needed) {
    const auto state = state_of(node);
    if (state == State::usable) continue;
    return fmt::format(
        "{} {}, so CUDA would fail; run nvidia-modprobe {}-c {}, or give the agent CAP_MKNOD and a "
        "writable /dev",
        dev_root_.on_machine(node.path).string(),
        state == State::missing ? "is missing" : "has the major number of an earlier module",
        node.path == uvm_node ? "-u " : "", node.minor);
  }
  return {};
}

std::vector<std::string> DeviceNodes::missing_links(const Machine& machine) const {
  std::vector<std::string> links;
  if (!common::is_dir(host_.machine_path("/dev/char"))) return links;
  for (const auto& node : all_nodes(machine)) {
    if (state_of(node) == State::usable &&
        common::link_name(host_.machine_path(link_to(node))).empty())
      links.push_back(link_to(node));
  }
  return links;
}

// Only the holder's containers get a node, so any of their users may open it.
Node DeviceNodes::edit_for(const Path& path) const {
  return {.path = path, .host_path = dev_root_.on_machine(path), .mode = 0666};
}

std::vector<Node> DeviceNodes::for_every_holder(const std::vector<std::string>& extra) const {
  std::vector<Node> nodes;
  for (const auto& node : common_nodes()) {
    if (state_of(node) == State::usable) nodes.push_back(edit_for(node.path));
  }
  for (const Path pattern : extra) {
    for (const auto& name : dev_root_.matches(pattern.parent_path(), pattern.filename())) {
      const auto path = pattern.parent_path() / name;
      if (common::is_node(dev_root_.local(path))) nodes.push_back(edit_for(path));
    }
  }
  return nodes;
}

std::vector<Node> DeviceNodes::for_gpu(const Gpu& gpu) const {
  std::vector<Node> nodes{edit_for(node_of(gpu).path)};
  if (gpu.address.empty()) return nodes;
  for (const auto& name : common::entry_names(common::pci_dir(host_, gpu.address) / "drm")) {
    const auto path = Path("/dev/dri") / name;
    if (!common::is_node(dev_root_.local(path))) continue;
    nodes.push_back(edit_for(path));
    auto by_path = nodes.back();
    by_path.path = fmt::format("/dev/dri/by-path/pci-{}-{}", gpu.address,
                               name.starts_with("card") ? "card" : "render");
    nodes.push_back(std::move(by_path));
  }
  return nodes;
}

std::vector<Node> DeviceNodes::for_mig_device(const Gpu& gpu, const GpuInstance& instance,
                                              const ComputeInstance& compute) const {
  std::vector<Node> nodes{edit_for(node_of(gpu).path)};
  for (const auto compute_id : {std::optional<std::uint32_t>(), std::optional(compute.id)}) {
    const auto capability = capability_of(gpu, instance, compute_id);
    if (!capability.major) {
      throw std::runtime_error(fmt::format(
          "/proc/devices and /proc/driver/nvidia do not have the capability nodes of GPU instance "
          "{} of {}; host_root must have the machine's /proc",
          instance.id, gpu.name()));
    }
    // With its numbers, a node need not exist on the machine, unless the container has a user
    // namespace.
    auto node = edit_for(capability.path);
    node.type = 'c';
    node.major = *capability.major;
    node.minor = capability.minor;
    node.mode = capability.mode.value();
    nodes.push_back(std::move(node));
  }
  return nodes;
}

}  // namespace polydra::nvidia
