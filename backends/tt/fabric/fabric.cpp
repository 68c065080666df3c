#include "tt/fabric/fabric.hpp"

#include "common/module.hpp"

namespace polydra::tt {
namespace {

FabricService agent_service(const FabricModule& module, const std::string& address) {
  return {.name = "fabric agent",
          .setting = "fabric_address",
          .cache_file = "fabric.pb",
          .address = address,
          .time_between_calls = std::chrono::seconds(2),
          .call = std::bind_front(module.follow_agent, address),
          .check = module.decode_topology};
}

// Each answer describes every host, so it is asked for less often.
FabricService controller_service(const FabricModule& module, const std::string& address,
                                 const std::string& node_name) {
  return {.name = "fabric controller",
          .setting = "fabric_controller_address",
          .cache_file = "fabric-controller.pb",
          .address = address,
          .time_between_calls = std::chrono::seconds(60),
          .call = std::bind_front(module.ask_controller, address, node_name),
          .check = module.decode_host_record};
}

void add_topology(const Topology& topology, bool current, Machine& machine) {
  machine.is_galaxy_revision_c = topology.is_galaxy_revision_c;
  machine.links_are_current = current && topology.knows_links;
  const auto wirings = trace_wiring(topology);
  for (auto& chip : machine.chips) {
    const auto wiring = wirings.find(chip.slot.address);
    if (wiring != wirings.end()) chip.wiring = wiring->second;
  }
}

}  // namespace

Fabric::Fabric(const Host& host, const Settings& settings)
    : module_(*static_cast<const FabricModule*>(common::load_module(host, "tt", "fabric"))) {
  if (!settings.fabric_address.empty()) {
    agent_.emplace(host, agent_service(module_, settings.fabric_address));
  }
  if (!settings.fabric_controller_address.empty()) {
    controller_.emplace(
        host, controller_service(module_, settings.fabric_controller_address, host.node_name()));
  }
}

void Fabric::add_to(Machine& machine, bool chip_replaced) {
  if (agent_) {
    if (chip_replaced) agent_->forget();
    const auto [bytes, current] = agent_->latest(machine.problems);
    if (!bytes.empty()) add_topology(module_.decode_topology(bytes), current, machine);
  }
  if (controller_) {
    const auto bytes = controller_->latest(machine.problems).bytes;
    if (!bytes.empty()) machine.host_record = module_.decode_host_record(bytes);
  }
}

}  // namespace polydra::tt
