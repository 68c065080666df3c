#include "controller/kubectl/commands.hpp"
#include "controller/kubectl/fleet/devices_command.hpp"
#include "controller/kubectl/why/why_command.hpp"

namespace polydra::controller::kubectl {
namespace {

void add_devices_command(Commands& commands) {
  const auto options = std::make_shared<fleet::DevicesOptions>();
  auto& command =
      commands.add("devices", "List the cluster's devices, with their health and their pods",
                   [options](Session& session) { return fleet::show_devices(session, *options); });
  command.add_flag("--unhealthy", options->unhealthy, "Only those that are not healthy");
  command.add_flag("--cordoned", options->cordoned, "Only those that are cordoned");
  command.add_option("--node", options->node, "Only those of this node")->type_name("NODE");
  command
      .add_option("-l,--selector", options->node_selector, "Only those of nodes with these labels")
      ->type_name("SELECTOR");
  command.add_flag("--all", options->all, "Give each partition and tray a row of its own");
  command.add_flag("-A,--all-namespaces")
      ->description("Changes nothing, since devices have no namespace");
  add_output_flag(command, options->json);
  command.footer(
      "Examples:\n"
      "  kubectl polydra devices --unhealthy\n"
      "  kubectl polydra devices --node node-17 --all\n"
      "  kubectl polydra devices -l topology.kubernetes.io/zone=b --cordoned -o json");
}

void add_why_command(Commands& commands) {
  struct Options {
    std::string subject;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  auto& command =
      commands.add("why", "Say why a pod does not get its devices, and what to do about it",
                   [options](Session& session) {
                     return why::show_why(session, options->subject, options->json);
                   });
  command
      .add_option("POD", options->subject,
                  "A pod, or the Job, Deployment or the like that should have one")
      ->required()
      ->type_name("");
  add_output_flag(command, options->json);
  command.footer(
      "Examples:\n"
      "  kubectl polydra why trainer-0\n"
      "  kubectl polydra why -n team-a job/finetune\n"
      "  kubectl polydra why trainer-0 -o json");
}

}  // namespace

void add_fleet_commands(Commands& commands) {
  add_devices_command(commands);
  add_why_command(commands);
}

}  // namespace polydra::controller::kubectl
